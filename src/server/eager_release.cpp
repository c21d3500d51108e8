#include "server/eager_release.h"

#include <cstdlib>
#include <mutex>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/platform/system.h"

namespace ortune::server {
namespace {

void count_eager([[maybe_unused]] int change) {
#ifdef __GLIBC__
  // Setting a threshold stops glibc from adapting them, so they are left at the most it would
  // choose.
  constexpr int kMappedFrom = 32 << 20;
  constexpr int kEagerSlack = 128 << 10;
  static std::mutex mutex;
  static int count = 0;
  const std::scoped_lock lock(mutex);
  count += change;
  ::mallopt(M_MMAP_THRESHOLD, kMappedFrom);
  ::mallopt(M_TRIM_THRESHOLD, count > 0 ? kEagerSlack : 2 * kMappedFrom);
#endif
}

}  // namespace

EagerRelease::EagerRelease() { count_eager(1); }

EagerRelease::~EagerRelease() {
  count_eager(-1);
  platform::release_free_memory();
}

}  // namespace ortune::server
