#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <map>
#include <mutex>
#include <thread>

#include "ortune/batcher.h"
#include "pipeline/pacing.h"

namespace ortune {

/// What a queue needs to know of the work behind it.
struct RowWork {
  Batcher::Compute compute;
  /// Whether an input has rows. Requests are merged only if their other inputs are equal.
  std::function<bool(const std::string& input)> has_rows;
  /// Of a request; 0 if it has to run whole. Called on the submitting thread.
  std::function<std::size_t(const Tensors& inputs)> count_rows;
};

/// The inside of a Batcher. No field of `options` is 0, but for `max_wait` and the two
/// limits that may be absent.
class RequestQueue {
 public:
  RequestQueue(RowWork work, const BatcherOptions& options);
  RequestQueue(const RequestQueue&) = delete;
  RequestQueue& operator=(const RequestQueue&) = delete;
  ~RequestQueue() { close(); }

  bool submit(Request request, Batcher::Done done, bool wait);
  void close();
  [[nodiscard]] BatcherStats stats() const;

 private:
  using Clock = std::chrono::steady_clock;

  /// What a batch can still take.
  struct Room {
    std::size_t rows = 0;
    std::size_t cost = 0;
  };
  struct Ticket {
    [[nodiscard]] std::size_t weight() const { return rows == 0 ? 1 : rows; }
    /// How many of the rows that wait fit into `room`, from which they are then taken off.
    std::size_t fit(Room& room) const;

    Request request;
    Batcher::Done done;
    std::size_t rows = 0;
    std::size_t cost = 0;  ///< Of all its rows; never 0.
    Clock::time_point since;
    std::size_t taken = 0;                   ///< Rows that have left the queue.
    std::size_t settled = 0;                 ///< Those that have a result or an error.
    std::map<std::size_t, Tensors> results;  ///< By their first row.
    std::size_t result_bytes = 0;
    std::exception_ptr error;
  };
  struct Part {
    std::shared_ptr<Ticket> ticket;
    std::size_t first = 0;
    std::size_t count = 0;
    Tensors results;
    std::exception_ptr error;
  };

  [[nodiscard]] Pacing::Load waiting_load() const { return {waiting_.size(), stats_.waiting_rows}; }
  void wake_one(std::unique_lock<std::mutex>& lock, bool wanted);
  void idle(std::condition_variable& pending, const auto& wait);
  void spin(std::unique_lock<std::mutex>& lock) const;
  [[nodiscard]] bool has_room_for(const Ticket& ticket) const;
  [[nodiscard]] std::size_t express_limit() const;
  [[nodiscard]] std::size_t cheapest_waiting() const;
  void serve(std::size_t stream);
  void serve_express();
  Pacing::Load serve_batch(std::unique_lock<std::mutex>& lock, std::size_t stream);
  std::vector<Part> take(std::size_t costliest);
  void dequeue(const Part& part, Clock::time_point now);
  double run_and_lock(std::unique_lock<std::mutex>& lock, std::vector<Part>& parts);
  void settle(std::unique_lock<std::mutex>& lock, std::vector<Part> parts);
  [[nodiscard]] bool can_merge(const Ticket& first, const Ticket& other) const;
  void compute(std::span<Part> parts) const;
  void run(std::span<Part> parts) const;
  static void answer(Ticket& ticket);
  void count_batch(std::span<const Part> parts);

  RowWork work_;
  BatcherOptions options_;
  mutable std::mutex mutex_;
  /// Of the streams that wait. The last to finish is woken first, since its caches are warm.
  std::vector<std::condition_variable*> idle_;
  std::vector<std::condition_variable> pending_;  ///< One for each stream.
  /// For each stream, the cost of the costliest request in its batch; 0 between batches.
  std::vector<std::size_t> running_;
  std::condition_variable express_;
  std::condition_variable room_;
  std::list<std::shared_ptr<Ticket>> waiting_;
  /// The rows that wait, by how many their request has in all.
  std::map<std::size_t, std::size_t> rows_by_weight_;
  BatcherStats stats_;
  std::atomic<std::uint64_t> submitted_ = 0;
  Pacing pacing_{options_};
  bool closed_ = false;
  std::once_flag joined_;
  std::vector<std::thread> threads_;
};

}  // namespace ortune
