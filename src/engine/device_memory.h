#pragma once

#include "ort/value.h"
#include "providers/choice.h"

namespace ortune {

/// Allocates a provider's device memory for one session, and copies to and from it.
class DeviceMemory {
 public:
  /// Throws if the session has no such memory, or if there is no way to copy to it.
  DeviceMemory(const ort::Library& library, const ort::OrtSession* session,
               const ProviderChoice& provider);

  [[nodiscard]] const ort::OrtMemoryInfo* info() const { return info_.get(); }
  [[nodiscard]] ort::Value allocate(const Tensor& like) const;
  /// Both copies are synchronous.
  void upload(const Tensor& from, ort::OrtValue* to) const;
  void download(ort::OrtValue* from, const Tensor& to) const;

 private:
  struct Cuda {
    int (*set_device)(int) = nullptr;
    int (*copy)(void*, const void*, std::size_t, int) = nullptr;
    int (*wait)(void*) = nullptr;
  };

  static Cuda find_cuda();
  void copy_with_cuda(void* to, const void* from, std::size_t size) const;
  [[nodiscard]] void* address_of(ort::OrtValue* value) const;

  const ort::Library& library_;
  int device_;
  Cuda cuda_;
  ort::Handle<ort::OrtMemoryInfo> info_;
  ort::Handle<ort::OrtAllocator> allocator_;
};

}  // namespace ortune
