#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "ortune/context.h"
#include "pipeline/row.h"
#include "pipeline/streams.h"
#include "pipeline/token_batches.h"

namespace ortune {

/// The batch and run stages of a loaded task. Both are called from several threads at once.
class Stages {
 public:
  Stages() = default;
  Stages(const Stages&) = delete;
  Stages& operator=(const Stages&) = delete;
  virtual ~Stages() = default;

  /// Groups rows of these costs into batches. `others_busy`: other calls keep the streams at work.
  virtual std::vector<Batch> batch(std::span<const std::size_t> costs, bool others_busy) = 0;
  /// Runs one batch, and stores the outputs in its rows. Rows that are not complete afterwards run
  /// again, beside rows that were still waiting.
  virtual void run(std::span<Row* const> rows) = 0;
};

/// How far a pipeline reads ahead, and on which threads it works.
struct Flow {
  int streams = 1;
  /// A window is the items that are grouped into batches together. It ends at either limit.
  std::size_t window_items = 1;
  std::size_t window_cost = SIZE_MAX;
  std::size_t windows_ahead = 2;
  /// Threads that prepare items. With 0, the calling thread does.
  int preparers = 0;
};

/// Takes items through prepare, batch and run, and hands them back in their order. Its memory does
/// not grow with the number of items. Safe to call from several threads.
class ORTUNE_API Pipeline {
 public:
  /// Prepares one item, on any thread. A null row leaves the item out.
  using Pending = std::function<std::unique_ptr<Row>()>;
  /// Gives the next item, or an empty function at the end. Called on the calling thread.
  using Source = std::function<Pending()>;
  /// Takes each row once it has run, in order and on the calling thread. `row` is null for an item
  /// that was left out.
  using Sink = std::function<void(std::size_t index, Row* row)>;

  /// `stages` must outlive it.
  Pipeline(Context context, Stages& stages, const Flow& flow);

  void stream(const Source& source, const Sink& sink);
  /// For `count` items that can be prepared in any order. A few items are spread over the streams,
  /// and a single batch runs on the calling thread.
  void run(std::size_t count, const std::function<std::unique_ptr<Row>(std::size_t)>& prepare,
           const Sink& sink);
  /// Batches and runs rows that are prepared already, until all are complete. For the server's
  /// queue, whose rows come from many requests.
  void run_prepared(std::span<Row* const> rows);

  [[nodiscard]] const Flow& flow() const { return flow_; }

 private:
  class Window;
  void pump(const Source& source, std::size_t count, const Sink& sink);

  Context context_;
  Stages& stages_;
  Flow flow_;
  std::atomic<int> calls_ = 0;  ///< In progress.
  Streams preparers_;
  Streams streams_;
};

}  // namespace ortune
