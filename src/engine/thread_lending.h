#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "engine/open_session.h"

namespace ortune {

/// Whether a session with these options has a pool of all the threads, for ThreadLending.
bool lends_threads(const EngineOptions& options);

/// Lets a call use the cores of the streams that are idle, even if they fall idle during the call.
///
/// ONNX Runtime fixes a pool's size at loading. So the pool has all of the threads, and for each
/// call in progress beyond the first, one of them is parked: it sleeps in the callback of an empty
/// RunAsync(). The runtime takes it for busy, and the caller does that thread's share itself.
class ThreadLending {
 public:
  /// Marks a call as in progress.
  class Call {
   public:
    explicit Call(ThreadLending& lending);
    Call(const Call&) = delete;
    Call& operator=(const Call&) = delete;
    ~Call();

    int at_once;  ///< The calls that were in progress when it began, itself included.

   private:
    ThreadLending& lending_;
  };

  /// `session` must outlive it. `threads` counts one calling thread.
  ThreadLending(const ort::Api& api, const OpenSession& session, int threads);
  ThreadLending(const ThreadLending&) = delete;
  ThreadLending& operator=(const ThreadLending&) = delete;
  ~ThreadLending();

 private:
  /// How many more threads should be parked; negative if too many are.
  [[nodiscard]] int shortfall() const;
  void ask_to_park();
  void park();
  void end_request();

  const ort::Api& api_;
  ort::OrtSession* session_;
  int pool_threads_;
  int spare_cores_;  ///< Other sessions' calls can run on these without a thread being parked.
  std::atomic<int> own_calls_ = 0;
  std::atomic<int> own_parked_ = 0;
  std::atomic<int>& parked_;       ///< Sessions that share a pool share this.
  std::atomic<int> requests_ = 0;  ///< Those that wait in the pool, or have parked a thread.
  std::mutex mutex_;
  std::condition_variable ended_;
};

}  // namespace ortune
