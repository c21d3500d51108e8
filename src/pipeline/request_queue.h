#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "ortune/batcher.h"
#include "pipeline/pacing.h"

namespace ortune {

class QueuedRequest;

/// The consecutive rows of one request that are in a batch.
struct Slice {
  std::shared_ptr<QueuedRequest> request;
  std::size_t first = 0;
  std::size_t count = 0;
  // Set by QueuedRequest::run().
  std::size_t result_bytes = 0;
  std::exception_ptr error;  ///< Fails this request, and no other in the batch.
};

/// A request as the queue sees it. The derived class holds the inputs and the results. All requests
/// in one queue must be of the same class.
class ORTUNE_API QueuedRequest {
 public:
  QueuedRequest() = default;
  QueuedRequest(const QueuedRequest&) = delete;
  QueuedRequest& operator=(const QueuedRequest&) = delete;
  virtual ~QueuedRequest() = default;

  /// Called with the queue locked.
  [[nodiscard]] virtual bool can_share_batch(const QueuedRequest& /*other*/) const { return true; }
  /// Runs a batch that starts with a slice of this request, and stores the results in each slice's
  /// request. Other slices of those requests may be running on other threads. If it throws, each
  /// half of the batch is run again.
  virtual void run(std::span<Slice> batch) = 0;
  /// Called once, when every row has run or been dropped. It must not throw or block.
  virtual void answer(std::exception_ptr error) = 0;

  std::size_t rows = 1;
  std::vector<std::size_t> row_costs;  ///< As Request::costs.
  std::size_t cost = 0;                ///< Of the whole request. The queue adds `row_costs` to it.
  std::optional<CancelToken> cancel;

 private:
  friend class RequestQueue;
  std::chrono::steady_clock::time_point submitted_;
  std::size_t taken_ = 0;    ///< Rows that have left the queue.
  std::size_t settled_ = 0;  ///< Rows that have a result or an error.
  std::size_t result_bytes_ = 0;
  std::exception_ptr error_;
};

/// Merges the requests of many threads into batches, and runs them on its own threads (streams).
/// A large request takes turns with the others, and a request that fails does so alone.
class ORTUNE_API RequestQueue {
 public:
  /// `max_batch` and `streams` must not be 0.
  explicit RequestQueue(const BatcherOptions& options);
  RequestQueue(const RequestQueue&) = delete;
  RequestQueue& operator=(const RequestQueue&) = delete;
  ~RequestQueue() { close(); }

  /// If the queue is full, it waits or returns false. Throws Error (`cancelled`) after close().
  bool submit(std::shared_ptr<QueuedRequest> request, bool wait);
  /// Returns when every accepted request has been answered.
  void close();
  [[nodiscard]] BatcherStats stats() const;

 private:
  using Clock = std::chrono::steady_clock;

  /// What a batch can still take.
  struct Room {
    std::size_t rows = 0;
    std::size_t cost = 0;
  };

  static std::size_t fit(const QueuedRequest& request, Room& room);
  [[nodiscard]] Pacing::Load waiting_load() const { return {waiting_.size(), stats_.waiting_rows}; }
  void wake_one(std::unique_lock<std::mutex>& lock, bool wanted);
  void idle(std::condition_variable& pending, const auto& wait);
  void spin(std::unique_lock<std::mutex>& lock) const;
  [[nodiscard]] bool has_room_for(std::size_t rows) const;
  [[nodiscard]] std::size_t express_limit() const;
  [[nodiscard]] std::size_t cheapest_waiting() const;
  void serve(std::size_t stream);
  void serve_express();
  Pacing::Load serve_batch(std::unique_lock<std::mutex>& lock, std::size_t stream);
  std::vector<Slice> take(std::size_t costliest);
  void dequeue(const Slice& slice, Clock::time_point now);
  double run_and_lock(std::unique_lock<std::mutex>& lock, std::vector<Slice>& batch);
  void settle(std::unique_lock<std::mutex>& lock, std::vector<Slice> batch);
  void count_batch(std::span<const Slice> batch);

  BatcherOptions options_;
  mutable std::mutex mutex_;
  /// The idle streams. The last one to become idle is woken first, since its caches are warm.
  std::vector<std::condition_variable*> idle_;
  std::vector<std::condition_variable> pending_;  ///< One for each stream.
  /// For each stream, the cost of the costliest request in its batch; 0 between batches.
  std::vector<std::size_t> running_;
  std::condition_variable express_;
  std::condition_variable room_;
  std::list<std::shared_ptr<QueuedRequest>> waiting_;
  /// The number of waiting rows, by the total rows of the request that they belong to.
  std::map<std::size_t, std::size_t> rows_by_request_size_;
  BatcherStats stats_;
  std::atomic<std::uint64_t> submitted_ = 0;
  Pacing pacing_{options_};
  bool closed_ = false;
  std::once_flag joined_;
  std::vector<std::thread> threads_;
};

}  // namespace ortune
