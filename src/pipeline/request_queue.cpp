#include "pipeline/request_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "base/clock.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// A request never has to wait for one that is this many times as large.
constexpr std::size_t kFarLarger = 8;
constexpr std::size_t kAnyCost = std::numeric_limits<std::size_t>::max();

Error cancelled_request(const char* cause) {
  return {ErrorCode::cancelled, "the request was not run", cause, "submit it again"};
}

Error result_too_large(std::size_t limit) {
  return {ErrorCode::over_limit, "the result is too large",
          fmt::format("the outputs come to more than {} bytes", limit),
          "ask for fewer rows at once"};
}

/// A batch that fails is halved, and the halves are run again, until the bad requests are alone.
void run_or_halve(std::span<Slice> batch) {
  if (batch.empty()) return;
  try {
    for (Slice& slice : batch) slice.result_bytes = 0;
    batch[0].request->run(batch);
    return;
  } catch (...) {
    if (batch.size() == 1) batch[0].error = std::current_exception();
  }
  if (batch.size() == 1) return;
  run_or_halve(batch.first(batch.size() / 2));
  run_or_halve(batch.subspan(batch.size() / 2));
}

}  // namespace

RequestQueue::RequestQueue(const BatcherOptions& options) : options_(options) {
  constexpr std::size_t kMostStreams = 1024;
  if (options.streams > kMostStreams || options.max_queue == 0 || options.max_wait.count() < 0 ||
      options.max_wait > std::chrono::hours(1)) {
    throw Error(ErrorCode::invalid_argument, "the batcher's options are out of range",
                "it takes up to 1024 streams, a wait of up to an hour, and a queue of 1 or more",
                "leave them at their defaults");
  }
  pending_ = std::vector<std::condition_variable>(options.streams);
  idle_.reserve(options.streams);
  running_.resize(options.streams);
  try {
    for (std::size_t i = 0; i < options.streams; ++i) {
      threads_.emplace_back(&RequestQueue::serve, this, i);
    }
    if (options.express) threads_.emplace_back(&RequestQueue::serve_express, this);
  } catch (...) {
    close();
    throw;
  }
}

bool RequestQueue::has_room_for(std::size_t rows) const {
  // Far larger requests do not count, and nor does one that is larger than the whole queue.
  const std::size_t largest = std::min((kFarLarger * rows) - 1, options_.max_queue);
  for (const auto& [size, waiting] : rows_by_request_size_) {
    if (size > largest) break;
    rows += waiting;
  }
  return waiting_.empty() || rows <= options_.max_queue;
}

bool RequestQueue::submit(std::shared_ptr<QueuedRequest> request, bool wait) {
  const std::size_t rows = request->rows;
  const std::size_t cost = std::max<std::size_t>(
      1, std::reduce(request->row_costs.begin(), request->row_costs.end(), request->cost));
  request->cost = cost;
  request->submitted_ = Clock::now();
  std::unique_lock lock(mutex_);
  const auto fits = [&] { return closed_ || has_room_for(rows); };
  if (!wait && !fits()) return false;
  room_.wait(lock, fits);
  if (closed_) throw cancelled_request("the batcher is closed");
  waiting_.push_back(std::move(request));
  ++submitted_;
  stats_.waiting_rows += rows;
  rows_by_request_size_[rows] += rows;
  if (cost <= express_limit()) express_.notify_one();
  // A stream that is waiting for a fuller batch is not woken until there is one.
  wake_one(lock, waiting_.size() == 1 || pacing_.is_enough(waiting_load()));
  return true;
}

/// Always unlocks, and then wakes an idle stream if one is wanted.
void RequestQueue::wake_one(std::unique_lock<std::mutex>& lock, bool wanted) {
  std::condition_variable* stream = wanted && !idle_.empty() ? idle_.back() : nullptr;
  if (stream != nullptr) idle_.pop_back();
  lock.unlock();
  if (stream != nullptr) stream->notify_one();
}

void RequestQueue::close() {
  {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
  }
  for (auto& each : pending_) each.notify_one();
  express_.notify_one();
  room_.notify_all();
  std::call_once(joined_, [this] { std::ranges::for_each(threads_, &std::thread::join); });
}

BatcherStats RequestQueue::stats() const {
  const std::scoped_lock lock(mutex_);
  return stats_;
}

/// Returns how many of the request's waiting rows fit into `room`, and subtracts them from it.
std::size_t RequestQueue::fit(const QueuedRequest& request, Room& room) {
  std::size_t row = request.taken_;
  for (; row < request.rows && room.rows > 0; ++row, --room.rows) {
    const std::size_t cost = request.row_costs.empty() ? 0 : request.row_costs[row];
    if (cost > room.cost) break;
    room.cost -= cost;
  }
  return row - request.taken_;
}

void RequestQueue::dequeue(const Slice& slice, Clock::time_point now) {
  QueuedRequest& request = *slice.request;
  if (request.taken_ == 0) {
    stats_.queue_seconds += std::chrono::duration<double>(now - request.submitted_).count();
  }
  request.taken_ += slice.count;
  stats_.waiting_rows -= slice.count;
  rows_by_request_size_[request.rows] -= slice.count;
  if (rows_by_request_size_[request.rows] == 0) rows_by_request_size_.erase(request.rows);
}

/// Takes the oldest request that costs at most `costliest`, and later ones that fit whole into its
/// batch. A request that is too large gets a batch to itself, and its remaining rows go to the back
/// of the queue. Requests that have failed or been cancelled are taken too, marked with an error.
std::vector<Slice> RequestQueue::take(std::size_t costliest) {
  std::vector<Slice> batch;
  const QueuedRequest* oldest = nullptr;
  const Clock::time_point now = Clock::now();
  Room room{options_.max_batch, options_.max_cost == 0 ? kAnyCost : options_.max_cost};
  for (auto next = waiting_.begin(); next != waiting_.end() && room.rows > 0;) {
    const auto at = next++;
    const QueuedRequest& request = **at;
    Slice slice{*at, request.taken_, request.rows - request.taken_};
    if (request.error_ || (request.cancel && request.cancel->cancelled())) {
      slice.error = std::make_exception_ptr(cancelled_request("it was cancelled"));
    } else if (request.cost > costliest) {
      continue;
    } else if (oldest == nullptr) {
      oldest = &request;
      const std::size_t fitting = fit(request, room);
      if (fitting < slice.count) room.rows = 0;
      slice.count = std::max<std::size_t>(fitting, 1);
    } else {
      Room left = room;
      if (fit(request, left) < slice.count || !oldest->can_share_batch(request)) continue;
      room = left;
    }
    dequeue(batch.emplace_back(std::move(slice)), now);
    if (request.taken_ < request.rows) {
      waiting_.splice(waiting_.end(), waiting_, at);
    } else {
      waiting_.erase(at);
    }
  }
  return batch;
}

void RequestQueue::count_batch(std::span<const Slice> batch) {
  std::size_t rows = 0;
  for (const Slice& slice : batch) rows += slice.count;
  if (rows == 0) return;
  ++stats_.batches;
  stats_.rows += rows;
  ++stats_.batches_by_size[std::min<std::size_t>(std::bit_width(rows - 1),
                                                 stats_.batches_by_size.size() - 1)];
}

/// While `wait` runs, this stream is among those that a request may wake.
void RequestQueue::idle(std::condition_variable& pending, const auto& wait) {
  idle_.push_back(&pending);
  wait();
  std::erase(idle_, &pending);
}

/// Polls for a single caller's next request, since a core that sleeps wakes late and with cold
/// caches.
void RequestQueue::spin(std::unique_lock<std::mutex>& lock) const {
  const Clock::time_point until = Clock::now() + std::chrono::milliseconds(1);
  const std::uint64_t seen = submitted_;
  lock.unlock();
  while (submitted_ == seen && Clock::now() < until) std::this_thread::yield();
  lock.lock();
}

/// Returns the seconds that the batch took.
double RequestQueue::run_and_lock(std::unique_lock<std::mutex>& lock, std::vector<Slice>& batch) {
  room_.notify_all();
  const auto live =
      std::ranges::stable_partition(batch, [](const Slice& slice) { return !!slice.error; });
  const Stopwatch watch;
  run_or_halve(live);
  const double seconds = watch.seconds();
  lock.lock();
  stats_.compute_seconds += seconds;
  count_batch(live);
  return seconds;
}

/// Answers the requests that this batch completes. The lock is released meanwhile.
void RequestQueue::settle(std::unique_lock<std::mutex>& lock, std::vector<Slice> batch) {
  std::vector<std::shared_ptr<QueuedRequest>> finished;
  for (Slice& slice : batch) {
    QueuedRequest& request = *slice.request;
    if (!request.error_) request.error_ = std::move(slice.error);
    request.result_bytes_ += slice.result_bytes;
    if (!request.error_ && options_.max_result > 0 && request.result_bytes_ > options_.max_result) {
      request.error_ = std::make_exception_ptr(result_too_large(options_.max_result));
    }
    request.settled_ += slice.count;
    if (request.settled_ == request.rows) finished.push_back(slice.request);
  }
  batch.clear();
  stats_.requests += finished.size();
  lock.unlock();
  for (auto& request : finished) {
    request->answer(std::exchange(request->error_, nullptr));
    request.reset();
  }
  lock.lock();
}

/// The most that a request may cost to take the express stream now; 0 if none may.
std::size_t RequestQueue::express_limit() const {
  return options_.express ? std::ranges::min(running_) / kFarLarger : 0;
}

std::size_t RequestQueue::cheapest_waiting() const {
  std::size_t cheapest = kAnyCost;
  for (const auto& request : waiting_) cheapest = std::min(cheapest, request->cost);
  return cheapest;
}

/// Takes, runs and answers one batch. The lock is released while it runs and while it answers.
Pacing::Load RequestQueue::serve_batch(std::unique_lock<std::mutex>& lock, std::size_t stream) {
  const Pacing::Load before = waiting_load();
  std::vector<Slice> slices = take(kAnyCost);
  // A request that was split still waits, and must not count as two callers.
  const Pacing::Load batch{before.requests - waiting_.size(), before.rows - stats_.waiting_rows};
  pacing_.started(batch);
  for (const Slice& slice : slices) {
    running_[stream] = std::max(running_[stream], slice.request->cost);
  }
  if (express_limit() > 0 && cheapest_waiting() <= express_limit()) express_.notify_one();
  wake_one(lock, !waiting_.empty());

  const double seconds = run_and_lock(lock, slices);
  running_[stream] = 0;
  pacing_.ended(batch, seconds, waiting_load(), Clock::now());
  settle(lock, std::move(slices));
  return batch;
}

/// A call into the model cannot be interrupted, so a cheap request runs beside it on the same
/// cores.
void RequestQueue::serve_express() {
  std::unique_lock lock(mutex_);
  while (true) {
    express_.wait(lock, [this] { return closed_ || cheapest_waiting() <= express_limit(); });
    if (closed_) return;
    std::vector<Slice> slices = take(std::min(express_limit(), kFarLarger * cheapest_waiting()));
    lock.unlock();
    run_and_lock(lock, slices);
    settle(lock, std::move(slices));
  }
}

// NOLINTBEGIN(bugprone-spuriously-wake-up-functions): the loop checks the condition again.
void RequestQueue::serve(std::size_t stream) {
  std::condition_variable& pending = pending_[stream];
  std::unique_lock lock(mutex_);
  while (!closed_ || !waiting_.empty()) {
    if (waiting_.empty()) {
      idle(pending, [&] { pending.wait(lock); });
      continue;
    }
    const Clock::time_point due = pacing_.due(waiting_.front()->submitted_);
    if (!closed_ && !pacing_.is_enough(waiting_load()) && Clock::now() < due) {
      idle(pending, [&] { pending.wait_until(lock, due); });
    } else if (serve_batch(lock, stream).rows == 1 && pacing_.is_idle() && waiting_.empty()) {
      idle(pending, [&] { spin(lock); });
    }
  }
}
// NOLINTEND(bugprone-spuriously-wake-up-functions)

}  // namespace ortune
