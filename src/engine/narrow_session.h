#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "engine/open_session.h"

namespace ortune {

/// A second session without a pool, for the calls that start while nearly all streams are busy.
///
/// A session that lends threads cuts each operator into a piece for every thread, even when one
/// thread then does them all. That costs up to 3% with 2 threads, and up to a quarter with 32. The
/// second session has its own copy of the weights, so only a long job on many threads gets one.
class NarrowSession {
 public:
  /// Null if it would not be worth its memory. `load_seconds` is what the first session took.
  static std::unique_ptr<NarrowSession> plan_for(const SessionRequest& request,
                                                 double load_seconds);

  NarrowSession(std::function<OpenSession()> open, int streams, double load_seconds);

  /// The session for a call that is one of `at_once`; null if it should use the first session.
  /// Once there has been enough such work, one call waits here for the loading.
  ort::OrtSession* session_for(int at_once);
  void count(int at_once, double seconds);

 private:
  [[nodiscard]] bool is_crowded(int at_once) const { return 4 * at_once > 3 * streams_; }

  std::function<OpenSession()> open_;
  int streams_;
  std::atomic<double> seconds_to_go_;  ///< Summed over the streams.
  std::atomic<bool> tried_ = false;
  std::optional<OpenSession> session_;
  std::atomic<ort::OrtSession*> handle_ = nullptr;
};

}  // namespace ortune
