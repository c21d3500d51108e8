#include "engine/cuda_copier.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <utility>
#include <vector>

#include "base/platform/library.h"
#include "ortune/error.h"
#include "ortune/memory.h"

namespace ortune {
namespace {

constexpr std::size_t kPinnedBytes = std::size_t{8} << 20U;
/// The bus moves one piece while the CPU stages the next.
constexpr std::size_t kPieceBytes = std::size_t{1} << 20U;

/// Calls `visit` for each piece of each block.
template <class Visit>
void for_each_piece(std::span<const CudaCopier::Block> blocks, Visit visit) {
  for (const auto& [to, from, size] : blocks) {
    for (std::size_t at = 0; at < size; at += kPieceBytes) {
      visit(CudaCopier::Block{to + at, from + at, std::min(kPieceBytes, size - at)});
    }
  }
}

}  // namespace

/// A stream and its pinned buffer, borrowed from those of the process. They are slow to make, and
/// there are only as many as copies have ever run at once, so they are never freed.
class CudaCopier::Lane {
 public:
  explicit Lane(const CudaCopier& copier) : copier_(copier) {
    constexpr unsigned kNonBlocking = 1;
    copier.check(copier.api_.set_device(copier.device_));
    {
      const std::scoped_lock lock(pool().mutex);
      if (std::vector<Parts>& idle = pool().idle[copier.device_]; !idle.empty()) {
        parts_ = idle.back();
        idle.pop_back();
        return;
      }
    }
    copier.check(copier.api_.allocate_pinned(&parts_.pinned, kPinnedBytes, 0));
    copier.check(copier.api_.create_stream(&parts_.stream, kNonBlocking));
  }
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    const std::scoped_lock lock(pool().mutex);
    pool().idle[copier_.device_].push_back(parts_);
  }

  [[nodiscard]] bool has_room(std::size_t size) const { return used_ + size <= kPinnedBytes; }
  /// The memory is free again after wait().
  std::byte* take(std::size_t size) {
    return static_cast<std::byte*>(parts_.pinned) + std::exchange(used_, used_ + size);
  }

  void start(const Block& block) const {
    constexpr int kEitherDirection = 4;
    copier_.check(
        copier_.api_.copy(block.to, block.from, block.size, kEitherDirection, parts_.stream));
  }

  void wait() {
    if (std::exchange(used_, 0) > 0) copier_.check(copier_.api_.wait(parts_.stream));
  }

 private:
  struct Parts {
    void* stream = nullptr;
    void* pinned = nullptr;
  };
  struct Pool {
    std::mutex mutex;
    std::map<int, std::vector<Parts>> idle;  ///< By device.
  };
  static Pool& pool() {
    static Pool& all = *new Pool;
    return all;
  }

  const CudaCopier& copier_;
  Parts parts_;
  std::size_t used_ = 0;
};

CudaCopier::CudaCopier(int device) : device_(device) {
  for (const char* library :
       {"libcudart.so.13", "libcudart.so.12", "cudart64_13.dll", "cudart64_12.dll"}) {
    if (platform::loaded_library(library).empty()) continue;
    const auto bind = [library]<class Function>(Function*& entry, const char* name) {
      entry = reinterpret_cast<Function*>(platform::system_symbol(library, name));
      return entry != nullptr;
    };
    if (bind(api_.set_device, "cudaSetDevice") && bind(api_.allocate_pinned, "cudaHostAlloc") &&
        bind(api_.create_stream, "cudaStreamCreateWithFlags") &&
        bind(api_.copy, "cudaMemcpyAsync") && bind(api_.wait, "cudaStreamSynchronize") &&
        bind(api_.take_error, "cudaGetLastError")) {
      return;
    }
  }
  throw Error(ErrorCode::unsupported, {}, "CUDA's runtime library is not loaded");
}

void CudaCopier::check(int status) const {
  constexpr int kNoMemory = 2;
  if (status == 0) return;
  api_.take_error();  // Otherwise the thread's next kernel would report it.
  const auto cause = fmt::format("a copy to or from the GPU failed with CUDA error {}", status);
  throw status == kNoMemory ? out_of_memory(cause) : Error(ErrorCode::provider, {}, cause);
}

void CudaCopier::upload(std::span<const Block> blocks) const {
  if (blocks.empty()) return;
  Lane lane(*this);
  for_each_piece(blocks, [&](const Block& piece) {
    if (!lane.has_room(piece.size)) lane.wait();
    std::byte* pinned = lane.take(piece.size);
    std::memcpy(pinned, piece.from, piece.size);
    lane.start({piece.to, pinned, piece.size});
  });
  lane.wait();
}

void CudaCopier::download(std::span<const Block> blocks) const {
  if (blocks.empty()) return;
  Lane lane(*this);
  std::vector<Block> staged;
  const auto deliver = [&] {
    lane.wait();
    for (const auto& [to, from, size] : staged) std::memcpy(to, from, size);
    staged.clear();
  };
  for_each_piece(blocks, [&](const Block& piece) {
    if (!lane.has_room(piece.size)) deliver();
    std::byte* pinned = lane.take(piece.size);
    lane.start({pinned, piece.from, piece.size});
    staged.push_back({piece.to, pinned, piece.size});
  });
  deliver();
}

}  // namespace ortune
