#pragma once

namespace ortune::server {

/// While one exists, memory that is freed goes back to the system, whichever thread had taken it.
///
/// glibc keeps up to 64 MiB at the top of each thread's heap, which malloc_trim() does not reach.
/// Each loaded model brings new threads, so each reload would leave more behind. It is not on all
/// the time, because a model with no arena would then fault its buffers in again for every batch.
class EagerRelease {
 public:
  EagerRelease();
  EagerRelease(const EagerRelease&) = delete;
  EagerRelease& operator=(const EagerRelease&) = delete;
  ~EagerRelease();
};

}  // namespace ortune::server
