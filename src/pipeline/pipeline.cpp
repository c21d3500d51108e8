#include "pipeline/pipeline.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "base/stage_timer.h"
#include "pipeline/schedule.h"

namespace ortune {
namespace {

constexpr std::size_t kUnknownCount = SIZE_MAX;

/// Counts a call for as long as it lives.
class CountedCall {
 public:
  explicit CountedCall(std::atomic<int>& calls) : calls_(calls) { ++calls_; }
  CountedCall(const CountedCall&) = delete;
  CountedCall& operator=(const CountedCall&) = delete;
  ~CountedCall() { --calls_; }

 private:
  std::atomic<int>& calls_;
};

}  // namespace

/// Consecutive items that are grouped into batches together.
class Pipeline::Window {
 public:
  Window(Pipeline& pipeline, std::size_t first, const Sink& sink, const OnBatch& on_batch)
      : pipeline_(pipeline), first_(first), sink_(sink), on_batch_(on_batch) {}
  Window(const Window&) = delete;
  Window& operator=(const Window&) = delete;
  ~Window() {
    if (!preparing_ && schedule_) schedule_->abandon();
  }

  [[nodiscard]] std::size_t size() const { return rows_.size(); }

  /// Takes up to `most` items. Returns false if the source has ended.
  bool read(const Source& source, std::size_t most) {
    const Flow& flow = pipeline_.flow_;
    for (std::size_t cost = 0; size() < most && cost < flow.window_cost;) {
      Pending item = source();
      if (!item) return false;
      if (flow.preparers > 0) {
        pending_.push_back(std::move(item));
        rows_.emplace_back();
      } else if (const auto& row = rows_.emplace_back(prepared(item))) {
        cost += row->cost;
      }
    }
    return true;
  }

  /// Leaves the work to other threads, so that the caller can read the next window.
  void start() {
    if (pending_.empty()) {
      start_batches(plan());
      return;
    }
    // A window that is prepared in parallel runs on one stream.
    Streams::Job& preparing = preparing_.emplace(pipeline_.preparers_, shares(), preparer());
    running_.emplace(pipeline_.streams_, 1, [this, &preparing](std::size_t) {
      preparing.wait();
      Schedule& schedule = plan();
      for (std::size_t i = 0; i < schedule.batches(); ++i) {
        schedule.run_next(pipeline_.context_, on_batch_);
      }
    });
  }

  /// After start(): gives each row to the sink as soon as it and those before it are complete.
  void deliver() {
    if (preparing_ && running_) running_->wait();
    while (schedule_ && delivered_ < size()) {
      schedule_->wait(delivered_);
      deliver_one();
    }
  }

  /// Does all of the work, on the calling thread unless other streams could help.
  void run_and_deliver() {
    pipeline_.preparers_.run(shares(), preparer());
    Schedule& schedule = plan();
    if (schedule.batches() > 1 && pipeline_.flow_.streams > 1) {
      start_batches(schedule);
    } else {
      const auto after_turn = [&](std::size_t completed) {
        if (on_batch_) on_batch_(completed);
        while (delivered_ < size() && schedule.is_complete(delivered_)) deliver_one();
      };
      for (std::size_t i = 0; i < schedule.batches(); ++i) {
        schedule.run_next(pipeline_.context_, std::cref(after_turn));
      }
    }
    deliver();
  }

 private:
  [[nodiscard]] std::unique_ptr<Row> prepared(const Pending& item) const {
    const StageTimer timer(pipeline_.context_, Step::preprocessing);
    return item();
  }

  [[nodiscard]] std::size_t shares() const {
    const std::size_t each = pipeline_.flow_.items_at_once;
    return (pending_.size() + each - 1) / each;
  }

  Streams::Work preparer() {
    return [this](std::size_t share) {
      pipeline_.context_.throw_if_cancelled();
      const std::size_t each = pipeline_.flow_.items_at_once;
      for (std::size_t i = share * each; i < std::min((share + 1) * each, size()); ++i) {
        rows_[i] = prepared(std::exchange(pending_[i], nullptr));
      }
    };
  }

  Schedule& plan() {
    std::vector<Row*> rows(size());
    std::ranges::transform(rows_, rows.begin(), [](const auto& row) { return row.get(); });
    return schedule_.emplace(pipeline_.stages_, std::move(rows), pipeline_.others_busy());
  }

  void start_batches(Schedule& schedule) {
    running_.emplace(pipeline_.streams_, schedule.batches(), [this, &schedule](std::size_t) {
      schedule.run_next(pipeline_.context_, on_batch_);
    });
  }

  void deliver_one() {
    const std::unique_ptr<Row> row = std::move(rows_[delivered_]);
    sink_(first_ + delivered_++, row.get());
  }

  Pipeline& pipeline_;
  std::size_t first_;
  const Sink& sink_;
  const OnBatch& on_batch_;
  std::vector<Pending> pending_;  ///< Empty if the calling thread prepares items as it reads them.
  std::vector<std::unique_ptr<Row>> rows_;
  std::size_t delivered_ = 0;
  std::optional<Schedule> schedule_;
  // Last, so that they end before what they use.
  std::optional<Streams::Job> preparing_;
  std::optional<Streams::Job> running_;
};

Pipeline::Pipeline(Context context, Stages& stages, const Flow& flow)
    : context_(std::move(context)),
      stages_(stages),
      flow_(flow),
      preparers_(flow.preparers),
      streams_(flow.streams) {}

void Pipeline::pump(const Source& source, std::size_t count, const Sink& sink,
                    const OnBatch& on_batch) {
  const CountedCall call(calls_);
  std::size_t most = flow_.window_items;
  if (flow_.spreads && count != kUnknownCount) {
    const auto streams = static_cast<std::size_t>(flow_.streams);
    most = std::min(most, (count + streams - 1) / streams);
  }
  std::deque<Window> windows;
  std::size_t taken = 0;
  for (bool more = count > 0; more || !windows.empty();) {
    if (!more || windows.size() == flow_.windows_ahead) {
      windows.front().deliver();
      windows.pop_front();
      continue;
    }
    Window& window = windows.emplace_back(*this, taken, sink, on_batch);
    more = window.read(source, std::min(most, count - taken));
    taken += window.size();
    more &= taken < count;
    if (windows.size() == 1 && (!more || flow_.windows_ahead == 1)) {
      window.run_and_deliver();
      windows.pop_front();
    } else {
      window.start();
    }
  }
}

void Pipeline::stream(const Source& source, const Sink& sink, const OnBatch& on_batch) {
  pump(source, kUnknownCount, sink, on_batch);
}

void Pipeline::run(std::size_t count,
                   const std::function<std::unique_ptr<Row>(std::size_t)>& prepare,
                   const Sink& sink) {
  std::size_t next = 0;
  const auto source = [&]() -> Pending {
    return [&prepare, index = next++] { return prepare(index); };
  };
  pump(source, count, sink, {});
}

void Pipeline::run_prepared(std::span<Row* const> rows) {
  const CountedCall call(calls_);
  Schedule schedule(stages_, {rows.begin(), rows.end()}, others_busy());
  streams_.run(schedule.batches(), [&](std::size_t) { schedule.run_next(context_, {}); });
}

}  // namespace ortune
