#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "ort/api.h"

namespace ortune::ort {

template <class T>
using Handle = std::unique_ptr<T, void (*)(T*)>;

/// One loaded ONNX Runtime and its environment. Whatever it creates must hold on to it.
class Library {
 public:
  /// Shares the library with its other users in this process. The environment ends with the last
  /// of them: one that lives until static destructors run can abort the process.
  static std::shared_ptr<const Library> load(const std::filesystem::path& path);

  Library(const ApiBase& base, std::string version, int api_version);

  /// Calls an entry whose last parameter receives a new object.
  template <class T, class Create, class... Arguments>
  Handle<T> create(void (*release)(T*), Create function, Arguments... arguments) const {
    T* object = nullptr;
    api_.check(function(arguments..., &object));
    return {object, release};
  }

  [[nodiscard]] const Api& api() const { return api_; }
  [[nodiscard]] const std::string& version() const { return version_; }
  [[nodiscard]] const OrtEnv* env() const { return env_.get(); }
  [[nodiscard]] const OrtMemoryInfo* host_memory() const { return host_memory_.get(); }
  [[nodiscard]] OrtAllocator* allocator() const { return allocator_; }

 private:
  Api api_;
  std::string version_;
  Handle<OrtEnv> env_;
  Handle<OrtMemoryInfo> host_memory_;
  OrtAllocator* allocator_ = nullptr;
};

}  // namespace ortune::ort
