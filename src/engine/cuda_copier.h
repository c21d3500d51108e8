#pragma once

#include <cstddef>
#include <span>

namespace ortune {

/// Copies to and from an NVIDIA GPU through pinned memory. Each caller gets a CUDA stream of its
/// own, so a copy overlaps other calls' kernels, and never waits for another library's.
///
/// ONNX Runtime's CopyTensors works only for plugins, so this calls the CUDA runtime that the
/// provider has loaded.
class CudaCopier {
 public:
  struct Block {
    std::byte* to;
    const std::byte* from;
    std::size_t size;
  };

  /// Throws Error (`unsupported`) if CUDA's runtime is not loaded.
  explicit CudaCopier(int device);

  /// Both return when all blocks have arrived.
  void upload(std::span<const Block> blocks) const;
  void download(std::span<const Block> blocks) const;

 private:
  struct Api {
    int (*set_device)(int) = nullptr;
    int (*allocate_pinned)(void**, std::size_t, unsigned) = nullptr;
    int (*create_stream)(void**, unsigned) = nullptr;
    int (*copy)(void*, const void*, std::size_t, int, void*) = nullptr;
    int (*wait)(void*) = nullptr;
    int (*take_error)() = nullptr;
  };
  class Lane;

  void check(int status) const;

  int device_;
  Api api_;
};

}  // namespace ortune
