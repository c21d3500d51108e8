#pragma once

#include <cstddef>
#include <mutex>

#include "base/clock.h"
#include "ortune/context.h"

namespace ortune {

/// Remembers how large a batch a device had no memory for. It forgets after a minute, since another
/// program may have held the memory only briefly. Safe to call from several threads.
class MemoryLimit {
 public:
  /// Whether a batch is so near that size that it would fail too. A failure is slow.
  [[nodiscard]] bool excludes(std::size_t size);
  /// Warns the first time.
  void note_failure(const Context& context, std::size_t size);

 private:
  std::mutex mutex_;
  std::size_t too_large_ = SIZE_MAX;
  Stopwatch since_failure_;
  bool warned_ = false;
};

}  // namespace ortune
