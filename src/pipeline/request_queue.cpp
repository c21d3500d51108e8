#include "pipeline/request_queue.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>
#include <utility>

#include "base/clock.h"
#include "ortune/error.h"
#include "pipeline/rows.h"

namespace ortune {
namespace {

/// A request never has to wait for one that is this many times as large.
constexpr std::size_t kFarLarger = 8;
constexpr std::size_t kAnyCost = std::numeric_limits<std::size_t>::max();

bool is_cancelled(const Request& request) { return request.cancel && request.cancel->cancelled(); }

Error cancelled_request(const char* cause) {
  return {ErrorCode::cancelled, "the request was not run", cause, "submit it again"};
}

Error result_too_large(std::size_t limit) {
  return {ErrorCode::over_limit, "the result is too large",
          fmt::format("the outputs come to more than {} bytes", limit),
          "ask for fewer rows at once"};
}

}  // namespace

std::size_t memory_of(const Tensors& tensors) {
  std::size_t bytes = bytes_in(tensors);
  for (const NamedTensor& each : tensors) {
    if (each.tensor.type() != DataType::string) continue;
    for (const std::string& text : each.tensor.strings()) bytes += text.size();
  }
  return bytes;
}

std::size_t RequestQueue::Ticket::fit(Room& room) const {
  std::size_t count = 0;
  for (; taken + count < weight() && room.rows > 0; ++count, --room.rows) {
    const std::size_t next = request.costs.empty() ? 0 : request.costs[taken + count];
    if (next > room.cost) break;
    room.cost -= next;
  }
  return count;
}

RequestQueue::RequestQueue(RowWork work, const BatcherOptions& options)
    : work_(std::move(work)), options_(options) {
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

bool RequestQueue::has_room_for(const Ticket& ticket) const {
  // One that is larger than the whole queue must not shut the others out either.
  const std::size_t largest = std::min((kFarLarger * ticket.weight()) - 1, options_.max_queue);
  std::size_t rows = ticket.weight();
  for (const auto& [weight, waiting] : rows_by_weight_) {
    if (weight > largest) break;
    rows += waiting;
  }
  return waiting_.empty() || rows <= options_.max_queue;
}

bool RequestQueue::submit(Request request, Batcher::Done done, bool wait) {
  const std::size_t rows = work_.count_rows(request.inputs);
  const std::vector<std::size_t>& costs = request.costs;
  if (rows > 0 && !costs.empty() && costs.size() != rows) {
    throw Error(ErrorCode::invalid_argument, "the request's costs do not fit it",
                fmt::format("there are {} for {} rows", costs.size(), rows),
                "give one for each row, or none");
  }
  const std::size_t cost = std::max<std::size_t>(
      1, costs.empty() ? memory_of(request.inputs) : std::reduce(costs.begin(), costs.end()));
  const auto ticket = std::make_shared<Ticket>(
      Ticket{std::move(request), std::move(done), rows, cost, Clock::now()});
  std::unique_lock lock(mutex_);
  const auto fits = [&] { return closed_ || has_room_for(*ticket); };
  if (!wait && !fits()) return false;
  room_.wait(lock, fits);
  if (closed_) throw cancelled_request("the batcher is closed");
  waiting_.push_back(ticket);
  ++submitted_;
  stats_.waiting_rows += ticket->weight();
  rows_by_weight_[ticket->weight()] += ticket->weight();
  if (cost <= express_limit()) express_.notify_one();
  // In between, a stream that waits for a fuller batch would only be woken for nothing.
  wake_one(lock, waiting_.size() == 1 || pacing_.is_enough(waiting_load()));
  return true;
}

/// Unlocks first, whether or not a stream is wanted.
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

bool RequestQueue::can_merge(const Ticket& first, const Ticket& other) const {
  const auto alike = [&](const NamedTensor& ours, const NamedTensor& theirs) {
    const Tensor& a = ours.tensor;
    const Tensor& b = theirs.tensor;
    if (ours.name != theirs.name) return false;
    return work_.has_rows(ours.name) ? have_like_rows(a, b) : are_equal(a, b);
  };
  return first.rows > 0 && other.rows > 0 &&
         std::ranges::equal(first.request.inputs, other.request.inputs, alike);
}

void RequestQueue::dequeue(const Part& part, Clock::time_point now) {
  Ticket& ticket = *part.ticket;
  if (ticket.taken == 0) {
    stats_.queue_seconds += std::chrono::duration<double>(now - ticket.since).count();
  }
  ticket.taken += part.count;
  stats_.waiting_rows -= part.count;
  rows_by_weight_[ticket.weight()] -= part.count;
  if (rows_by_weight_[ticket.weight()] == 0) rows_by_weight_.erase(ticket.weight());
}

/// The oldest request that costs no more than `costliest`, and those that fit beside it whole. One
/// that fits no batch has a batch to itself, and its rest goes to the back.
std::vector<RequestQueue::Part> RequestQueue::take(std::size_t costliest) {
  std::vector<Part> parts;
  std::shared_ptr<Ticket> lead;
  const Clock::time_point now = Clock::now();
  Room room{options_.max_batch, options_.max_cost == 0 ? kAnyCost : options_.max_cost};
  for (auto next = waiting_.begin(); next != waiting_.end() && room.rows > 0;) {
    const auto at = next++;
    const Ticket& ticket = **at;
    Part part{*at, ticket.taken, ticket.weight() - ticket.taken};
    if (ticket.error || is_cancelled(ticket.request)) {
      part.error = std::make_exception_ptr(cancelled_request("it was cancelled"));
    } else if (ticket.cost > costliest) {
      continue;
    } else if (!lead) {
      lead = *at;
      const std::size_t fitting = ticket.fit(room);
      if (fitting < part.count) room.rows = 0;
      part.count = std::max<std::size_t>(fitting, 1);
    } else {
      Room left = room;
      if (ticket.fit(left) < part.count || !can_merge(*lead, ticket)) continue;
      room = left;
    }
    dequeue(parts.emplace_back(std::move(part)), now);
    if (ticket.taken < ticket.weight()) {
      waiting_.splice(waiting_.end(), waiting_, at);
    } else {
      waiting_.erase(at);
    }
  }
  return parts;
}

void RequestQueue::compute(std::span<Part> parts) const {
  Tensors inputs = parts[0].ticket->request.inputs;
  if (parts[0].ticket->rows == 0) {
    parts[0].results = work_.compute(inputs);
    return;
  }
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (!work_.has_rows(inputs[i].name)) continue;
    std::vector<Tensor> pieces;
    for (const Part& part : parts) {
      pieces.push_back(rows_of(part.ticket->request.inputs[i].tensor, part.first, part.count));
    }
    inputs[i].tensor = join_rows(pieces);
  }
  const Tensors outputs = work_.compute(inputs);
  if (parts.size() == 1 && parts[0].count == parts[0].ticket->rows) {
    parts[0].results = outputs;
    return;
  }
  std::size_t rows = 0;
  for (const Part& part : parts) rows += part.count;
  const auto has_each_row = [rows](const NamedTensor& output) {
    const Shape& shape = output.tensor.shape();
    return !shape.empty() && std::cmp_equal(shape[0], rows);
  };
  if (!std::ranges::all_of(outputs, has_each_row)) {
    throw Error(ErrorCode::runtime, "the results cannot be shared out",
                "an output does not have a row for each input", "raise the largest batch");
  }
  for (std::size_t first = 0; Part& part : parts) {
    part.results = outputs;
    for (NamedTensor& each : part.results) each.tensor = rows_of(each.tensor, first, part.count);
    first += part.count;
  }
}

/// A batch that fails is halved until the requests at fault are alone.
void RequestQueue::run(std::span<Part> parts) const {
  if (parts.empty()) return;
  try {
    compute(parts);
    return;
  } catch (...) {
    if (parts.size() == 1) parts[0].error = std::current_exception();
  }
  if (parts.size() == 1) return;
  run(parts.first(parts.size() / 2));
  run(parts.subspan(parts.size() / 2));
}

void RequestQueue::answer(Ticket& ticket) {
  Tensors outputs;
  try {
    if (ticket.error) std::rethrow_exception(ticket.error);
    std::vector<Tensors> parts;
    parts.reserve(ticket.results.size());
    for (auto& [first, results] : ticket.results) parts.push_back(std::move(results));
    outputs = join_rows(parts);
    if (!ticket.request.outputs.empty()) {
      copy_outputs(outputs, ticket.request.outputs);
      outputs = ticket.request.outputs;
    }
  } catch (...) {
    outputs.clear();
    ticket.error = std::current_exception();
  }
  ticket.done(std::move(outputs), std::exchange(ticket.error, nullptr));
}

void RequestQueue::count_batch(std::span<const Part> parts) {
  std::size_t rows = 0;
  for (const Part& part : parts) rows += part.count;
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

/// For a lone caller's next request: a core that has slept wakes late, and with cold caches.
void RequestQueue::spin(std::unique_lock<std::mutex>& lock) const {
  const Clock::time_point until = Clock::now() + std::chrono::milliseconds(1);
  const std::uint64_t seen = submitted_;
  lock.unlock();
  while (submitted_ == seen && Clock::now() < until) std::this_thread::yield();
  lock.lock();
}

/// Returns the seconds that the batch took.
double RequestQueue::run_and_lock(std::unique_lock<std::mutex>& lock, std::vector<Part>& parts) {
  room_.notify_all();
  const auto live =
      std::ranges::stable_partition(parts, [](const Part& part) { return !!part.error; });
  const Stopwatch watch;
  run(live);
  const double seconds = watch.seconds();
  lock.lock();
  stats_.compute_seconds += seconds;
  count_batch(live);
  return seconds;
}

/// Answers, unlocked, the requests that these parts complete.
void RequestQueue::settle(std::unique_lock<std::mutex>& lock, std::vector<Part> parts) {
  std::vector<std::shared_ptr<Ticket>> finished;
  for (Part& part : parts) {
    Ticket& ticket = *part.ticket;
    if (!ticket.error) ticket.error = std::move(part.error);
    ticket.result_bytes += memory_of(part.results);
    if (!ticket.error && options_.max_result > 0 && ticket.result_bytes > options_.max_result) {
      ticket.error = std::make_exception_ptr(result_too_large(options_.max_result));
    }
    ticket.results[part.first] = std::move(part.results);
    ticket.settled += part.count;
    if (ticket.settled == ticket.weight()) finished.push_back(part.ticket);
  }
  parts.clear();
  stats_.requests += finished.size();
  lock.unlock();
  for (auto& ticket : finished) answer(*std::exchange(ticket, nullptr));
  lock.lock();
}

/// The most that a request may cost to take the express stream now; 0 if none may.
std::size_t RequestQueue::express_limit() const {
  return options_.express ? std::ranges::min(running_) / kFarLarger : 0;
}

std::size_t RequestQueue::cheapest_waiting() const {
  std::size_t cheapest = kAnyCost;
  for (const auto& ticket : waiting_) cheapest = std::min(cheapest, ticket->cost);
  return cheapest;
}

/// Takes, runs and answers one batch. The lock is held only in between.
Pacing::Load RequestQueue::serve_batch(std::unique_lock<std::mutex>& lock, std::size_t stream) {
  const Pacing::Load before = waiting_load();
  std::vector<Part> parts = take(kAnyCost);
  // A request that was split still waits, and must not count as two callers.
  const Pacing::Load batch{before.requests - waiting_.size(), before.rows - stats_.waiting_rows};
  pacing_.started(batch);
  for (const Part& part : parts) running_[stream] = std::max(running_[stream], part.ticket->cost);
  if (express_limit() > 0 && cheapest_waiting() <= express_limit()) express_.notify_one();
  wake_one(lock, !waiting_.empty());

  const double seconds = run_and_lock(lock, parts);
  running_[stream] = 0;
  pacing_.ended(batch, seconds, waiting_load(), Clock::now());
  settle(lock, std::move(parts));
  return batch;
}

/// A call cannot be interrupted, so a cheap request runs beside it, and shares its cores.
void RequestQueue::serve_express() {
  std::unique_lock lock(mutex_);
  while (true) {
    express_.wait(lock, [this] { return closed_ || cheapest_waiting() <= express_limit(); });
    if (closed_) return;
    std::vector<Part> parts = take(std::min(express_limit(), kFarLarger * cheapest_waiting()));
    lock.unlock();
    run_and_lock(lock, parts);
    settle(lock, std::move(parts));
  }
}

// NOLINTBEGIN(bugprone-spuriously-wake-up-functions): the loop looks again.
void RequestQueue::serve(std::size_t stream) {
  std::condition_variable& pending = pending_[stream];
  std::unique_lock lock(mutex_);
  while (!closed_ || !waiting_.empty()) {
    if (waiting_.empty()) {
      idle(pending, [&] { pending.wait(lock); });
      continue;
    }
    const Clock::time_point due = pacing_.due(waiting_.front()->since);
    if (!closed_ && !pacing_.is_enough(waiting_load()) && Clock::now() < due) {
      idle(pending, [&] { pending.wait_until(lock, due); });
    } else if (serve_batch(lock, stream).rows == 1 && pacing_.is_idle() && waiting_.empty()) {
      idle(pending, [&] { spin(lock); });
    }
  }
}
// NOLINTEND(bugprone-spuriously-wake-up-functions)

}  // namespace ortune
