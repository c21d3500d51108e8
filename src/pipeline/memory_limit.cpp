#include "pipeline/memory_limit.h"

#include <algorithm>
#include <utility>

namespace ortune {

bool MemoryLimit::excludes(std::size_t size) {
  constexpr double kSecondsRemembered = 60;
  const std::scoped_lock lock(mutex_);
  if (since_failure_.seconds() > kSecondsRemembered) too_large_ = SIZE_MAX;
  return size >= too_large_ - (too_large_ / 4);
}

void MemoryLimit::note_failure(const Context& context, std::size_t size) {
  const std::scoped_lock lock(mutex_);
  too_large_ = std::min(too_large_, size);
  since_failure_ = {};
  if (std::exchange(warned_, true)) return;
  context.log(LogLevel::warning,
              "the device ran out of memory, so batches are cut in half until they fit");
}

}  // namespace ortune
