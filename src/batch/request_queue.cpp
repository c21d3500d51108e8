#include "batch/request_queue.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "base/clock.h"
#include "batch/rows.h"
#include "ortune/error.h"

namespace ortune {
namespace {

bool is_cancelled(const Request& request) { return request.cancel && request.cancel->cancelled(); }

Error cancelled_request(const char* cause) {
  return {ErrorCode::cancelled, "the request was not run", cause, "submit it again"};
}

}  // namespace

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
  try {
    for (auto& each : pending_) threads_.emplace_back(&RequestQueue::serve, this, std::ref(each));
  } catch (...) {
    close();
    throw;
  }
}

bool RequestQueue::submit(Request request, Batcher::Done done, bool wait) {
  const std::size_t rows = work_.count_rows(request.inputs);
  const auto ticket =
      std::make_shared<Ticket>(Ticket{std::move(request), std::move(done), rows, Clock::now()});
  std::unique_lock lock(mutex_);
  const auto fits = [&] {
    if (closed_ || waiting_.empty()) return true;
    // One that is larger than the whole queue must not shut the others out while it runs.
    const std::size_t aside = oversized_ == nullptr ? 0 : oversized_->weight() - oversized_->taken;
    return stats_.waiting_rows - aside + ticket->weight() <= options_.max_queue;
  };
  if (!wait && !fits()) return false;
  room_.wait(lock, fits);
  if (closed_) throw cancelled_request("the batcher is closed");
  if (ticket->weight() > options_.max_queue) oversized_ = ticket.get();
  waiting_.push_back(ticket);
  ++submitted_;
  stats_.waiting_rows += ticket->weight();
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

/// The oldest request and those that can join it. Only one that fits no batch is split, and its
/// rest goes to the back.
std::vector<RequestQueue::Part> RequestQueue::take() {
  std::vector<Part> parts;
  std::list<std::shared_ptr<Ticket>> rest;
  std::shared_ptr<Ticket> lead;
  const Clock::time_point now = Clock::now();
  std::size_t room = options_.max_batch;
  for (auto next = waiting_.begin(); next != waiting_.end() && room > 0;) {
    const auto at = next++;
    Ticket& ticket = **at;
    Part part{*at, ticket.taken, ticket.weight() - ticket.taken};
    if (ticket.error || is_cancelled(ticket.request)) {
      part.error = std::make_exception_ptr(cancelled_request("it was cancelled"));
    } else if ((lead && !can_merge(*lead, ticket)) ||
               (part.count > room && ticket.rows <= options_.max_batch)) {
      continue;
    } else {
      if (!lead) lead = *at;
      room -= part.count = std::min(part.count, room);
    }
    if (ticket.taken == 0) {
      stats_.queue_seconds += std::chrono::duration<double>(now - ticket.since).count();
    }
    ticket.taken += part.count;
    stats_.waiting_rows -= part.count;
    parts.push_back(std::move(part));
    if (ticket.taken < ticket.weight()) {
      rest.splice(rest.end(), waiting_, at);
    } else {
      if (&ticket == oversized_) oversized_ = nullptr;
      waiting_.erase(at);
    }
  }
  waiting_.splice(waiting_.end(), rest);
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

/// Takes, runs and answers one batch. The lock is held only in between.
Pacing::Load RequestQueue::serve_batch(std::unique_lock<std::mutex>& lock) {
  const Pacing::Load before = waiting_load();
  std::vector<Part> parts = take();
  // A request that was split still waits, and must not count as two callers.
  const Pacing::Load batch{before.requests - waiting_.size(), before.rows - stats_.waiting_rows};
  pacing_.started(batch);
  wake_one(lock, !waiting_.empty());
  room_.notify_all();

  const auto live =
      std::ranges::stable_partition(parts, [](const Part& part) { return !!part.error; });
  const Stopwatch watch;
  run(live);

  lock.lock();
  stats_.compute_seconds += watch.seconds();
  count_batch(live);
  pacing_.ended(batch, watch.seconds(), waiting_load(), Clock::now());
  std::vector<std::shared_ptr<Ticket>> finished;
  for (Part& part : parts) {
    Ticket& ticket = *part.ticket;
    if (!ticket.error) ticket.error = std::move(part.error);
    ticket.results[part.first] = std::move(part.results);
    ticket.settled += part.count;
    if (ticket.settled == ticket.weight()) finished.push_back(part.ticket);
  }
  parts.clear();
  stats_.requests += finished.size();
  lock.unlock();
  for (auto& ticket : finished) answer(*std::exchange(ticket, nullptr));
  lock.lock();
  return batch;
}

// NOLINTBEGIN(bugprone-spuriously-wake-up-functions): the loop looks again.
void RequestQueue::serve(std::condition_variable& pending) {
  std::unique_lock lock(mutex_);
  while (!closed_ || !waiting_.empty()) {
    if (waiting_.empty()) {
      idle(pending, [&] { pending.wait(lock); });
      continue;
    }
    const Clock::time_point due = pacing_.due(waiting_.front()->since);
    if (!closed_ && !pacing_.is_enough(waiting_load()) && Clock::now() < due) {
      idle(pending, [&] { pending.wait_until(lock, due); });
    } else if (serve_batch(lock).rows == 1 && pacing_.is_idle() && waiting_.empty()) {
      idle(pending, [&] { spin(lock); });
    }
  }
}
// NOLINTEND(bugprone-spuriously-wake-up-functions)

}  // namespace ortune
