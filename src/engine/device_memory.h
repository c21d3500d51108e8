#pragma once

#include <optional>
#include <span>

#include "engine/cuda_copier.h"
#include "ort/value.h"
#include "providers/choice.h"

namespace ortune {

int device_index(const ProviderChoice& provider);

/// Allocates a provider's device memory for one session, and copies to and from it.
class DeviceMemory {
 public:
  /// The two ends of a copy, of one type and shape.
  struct Pair {
    Tensor host;
    ort::OrtValue* device;
  };

  /// Throws if the session has no such memory, or if there is no way to copy to it.
  DeviceMemory(const ort::Library& library, const ort::OrtSession* session,
               const ProviderChoice& provider);

  [[nodiscard]] const ort::OrtMemoryInfo* info() const { return info_.get(); }
  /// Whether these copies are better than those that a call makes by itself.
  [[nodiscard]] bool is_pinned() const { return cuda_.has_value(); }
  [[nodiscard]] ort::Value allocate(const Tensor& like) const;
  /// Both return when all copies are complete.
  void upload(std::span<const Pair> pairs) const;
  void download(std::span<const Pair> pairs) const;

 private:
  void copy(std::span<const Pair> pairs, bool to_device) const;

  const ort::Library& library_;
  std::optional<CudaCopier> cuda_;
  ort::Handle<ort::OrtMemoryInfo> info_;
  ort::Handle<ort::OrtAllocator> allocator_;
};

}  // namespace ortune
