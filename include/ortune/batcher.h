#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/session.h"
#include "ortune/tensor.h"

namespace ortune {

struct BatcherOptions {
  /// In rows. 0: the session's largest bucket, else its batch size, else 32.
  std::size_t max_batch = 0;
  /// How long a request may wait for a batch to fill while a stream is idle. With 0, the wait
  /// adapts to the load: a single caller never waits, and with several, a stream pauses for 5 ms at
  /// most.
  std::chrono::microseconds max_wait{0};
  /// The most rows that may wait. A larger request is accepted when the queue is empty. A request
  /// is never refused because of waiting requests that have 8 times its rows or more.
  std::size_t max_queue = 4096;
  std::size_t streams = 0;   ///< Batches in flight at once. 0: the session's, or 1.
  std::size_t max_cost = 0;  ///< The limit on the sum of a batch's Request::costs. 0: none.
  /// A request whose outputs exceed this many bytes fails (`over_limit`). 0: no limit.
  std::size_t max_result = 0;
  /// Adds a stream for cheap requests. It takes the cheapest waiting request whenever every other
  /// stream is busy with one that costs at least 8 times as much.
  bool express = false;
};

/// One or more rows. The memory of its tensors must stay as it is until it has been answered.
struct Request {
  Tensors inputs;
  /// Buffers for the outputs that are wanted, as for Session::run_into(). Empty: all are allocated.
  Tensors outputs;
  /// Once triggered, rows that have not started are dropped, and the answer is `cancelled`.
  std::optional<CancelToken> cancel;
  /// The work that each row takes, in any unit, such as tokens. If it is empty, the request costs
  /// as much as its inputs have bytes, and BatcherOptions::max_cost does not apply to it.
  std::vector<std::size_t> costs;
};

/// The bytes of all elements, strings included.
ORTUNE_API std::size_t memory_of(const Tensors& tensors);

struct BatcherStats {
  std::uint64_t requests = 0;  ///< Requests that have been answered.
  std::uint64_t batches = 0;
  /// A histogram: batches of 1 row, of 2, of up to 4 and so on to 1024, and then all larger ones.
  std::array<std::uint64_t, 12> batches_by_size{};
  std::uint64_t rows = 0;
  std::size_t waiting_rows = 0;
  double queue_seconds = 0;    ///< From submission to the first row's start, over all requests.
  double compute_seconds = 0;  ///< Over all batches.
};

/// Merges the requests of many threads into batches. A request that fails does so alone, and a
/// large one takes turns with the others. Cheap to copy; when the last copy goes, it is closed.
class ORTUNE_API Batcher {
 public:
  /// Gives each output a row for each row of the inputs. It is called from several streams at once.
  using Compute = std::function<Tensors(const Tensors& inputs)>;
  /// Called once, on a stream's thread, with the outputs or an error. It must not throw or block,
  /// nor hold the last copy of the Batcher.
  using Done = std::function<void(Tensors outputs, std::exception_ptr error)>;

  /// Make the session with Callers::many to get the plan's streams. Unless its rows are known to be
  /// independent of each other, each request runs whole and by itself.
  explicit Batcher(const Session& session, const BatcherOptions& options = {});
  /// For any work whose rows the caller knows to be independent. Strings may be among the inputs.
  Batcher(Compute compute, const BatcherOptions& options);

  /// Waits while the queue is full. Throws Error (`cancelled`) after close().
  [[nodiscard]] std::future<Tensors> submit(Request request) const;
  /// The same without waiting: false if the queue is full, and `done` is then never called.
  [[nodiscard]] bool try_submit(Request request, Done done) const;

  /// Takes no more requests, and returns when all that were taken have been answered.
  void close() const;

  [[nodiscard]] BatcherStats stats() const;

 private:
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
