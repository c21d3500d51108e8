#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>

#include "ortune/context.h"
#include "pipeline/row.h"
#include "pipeline/stages.h"
#include "pipeline/streams.h"

namespace ortune {

/// How far a pipeline reads ahead, and on which threads it works.
struct Flow {
  int streams = 1;
  /// A window is the items that are grouped into batches together. It ends at either limit.
  std::size_t window_items = 1;
  std::size_t window_cost = SIZE_MAX;
  /// With 1, a window is finished before the next is read, and one batch runs on the calling
  /// thread.
  std::size_t windows_ahead = 2;
  /// Cut a known number of items into a window for each stream, if they would fit in fewer.
  bool spreads = false;
  /// Threads that prepare items. With 0, the calling thread does.
  int preparers = 0;
  /// How many items a preparer takes at once. Quick items would otherwise fight over the queue.
  std::size_t items_at_once = 1;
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
  /// Told how many rows a batch has completed, on the thread that ran it.
  using OnBatch = std::function<void(std::size_t completed)>;

  /// `stages` must outlive it.
  Pipeline(Context context, Stages& stages, const Flow& flow);

  [[nodiscard]] const Context& context() const { return context_; }

  void stream(const Source& source, const Sink& sink, const OnBatch& on_batch = {});
  /// For `count` items that can be prepared in any order. A few items are spread over the streams,
  /// and a single batch runs on the calling thread.
  void run(std::size_t count, const std::function<std::unique_ptr<Row>(std::size_t)>& prepare,
           const Sink& sink);
  /// Batches and runs rows that are prepared already, until all are complete. For the server's
  /// queue, whose rows come from many requests.
  void run_prepared(std::span<Row* const> rows);

 private:
  class Window;
  void pump(const Source& source, std::size_t count, const Sink& sink, const OnBatch& on_batch);
  [[nodiscard]] bool others_busy() const { return calls_ >= flow_.streams; }

  Context context_;
  Stages& stages_;
  Flow flow_;
  std::atomic<int> calls_ = 0;  ///< In progress.
  Streams preparers_;
  Streams streams_;
};

}  // namespace ortune
