#include <algorithm>
#include <atomic>
#include <mutex>
#include <utility>

#include "base/clock.h"
#include "base/platform/system.h"
#include "measure/runner.h"
#include "measure/statistics.h"
#include "pipeline/rows.h"

namespace ortune {
namespace {

/// Gathers the timings of a context between start() and stop().
class StepLog {
 public:
  struct Totals {
    std::array<double, 3> seconds{};  ///< By Step.
    std::vector<double> inferences;   ///< Each call of the graph, up to a limit.
  };

  /// The log must outlive the result.
  Context attach(const Context& context) {
    constexpr std::size_t kMostKept = 100'000;
    ContextOptions options = context.options();
    options.timing = [this](Step step, double seconds) {
      if (!on_) return;
      const std::scoped_lock lock(mutex_);
      totals_.seconds[static_cast<std::size_t>(step)] += seconds;
      if (step == Step::inference && totals_.inferences.size() < kMostKept) {
        totals_.inferences.push_back(seconds);
      }
    };
    return Context(options);
  }

  void start() { on_ = true; }

  Totals stop() {
    on_ = false;
    const std::scoped_lock lock(mutex_);
    return std::exchange(totals_, {});
  }

 private:
  std::atomic<bool> on_ = false;
  std::mutex mutex_;
  Totals totals_;
};

/// Drives a task as its public class does, preprocessing and postprocessing included.
class LocalInstance final : public Instance {
 public:
  LocalInstance(const Context& context, Workload workload, const LoadOptions& options)
      : work_(std::move(workload)),
        loaded_(work_.task->load(steps_.attach(context), options)),
        call_(loaded_->call({})),
        generator_(work_.callers) {
    configuration = loaded_->configuration();
    if (!options.session.plan_file.empty()) fingerprint = call_.fingerprint();
  }

  Replies answer(std::span<const Item> items, Calls calls, double /*timeout*/) override {
    const std::size_t size = calls == Calls::one_by_one ? 1 : call_size(items.size());
    Replies replies{.answers = Results(items.size())};
    replies.seconds.resize((items.size() + size - 1) / size);
    Streams callers(calls == Calls::one_by_one ? 1 : work_.callers);
    callers.run(replies.seconds.size(), [&](std::size_t number) {
      const std::size_t first = number * size;
      const Stopwatch watch;
      loaded_->run(call_, items.subspan(first, std::min(size, items.size() - first)),
                   [&](std::size_t i, Row* row) { replies.answers[first + i] = row->answer(); });
      replies.seconds[number] = watch.seconds();
    });
    return replies;
  }

  Round time(const Load& load, double /*timeout*/) override {
    // If a call held a text several times, sorting would make better batches than real texts allow.
    const std::size_t most = work_.batching() == Batching::tokens ? work_.items.size() : load.items;
    if (load.detailed) steps_.start();
    Round round = generator_.run(std::bind_front(&LocalInstance::make_call, this, load.most_rows),
                                 call_size(most), load);
    if (load.detailed) {
      round.steps = steps_.stop().seconds;
      round.peak_bytes = platform::peak_memory();
    }
    return round;
  }

  Footprint stress(double seconds, double timeout) override {
    platform::release_free_memory();
    platform::reset_peak_memory();
    steps_.start();
    const Stopwatch watch;
    // Rounds grow, since the speed is not known and only a long round has full batches.
    // A call that the session cuts needs only enough rows for each stream's batch.
    const Settings& settings = configuration.settings;
    Load load{.items = 1, .most_rows = static_cast<std::size_t>(settings.batch) * settings.streams};
    for (; watch.seconds() < seconds / 2; load.items *= 2) {
      load.first = time(load, timeout).end;
    }
    std::vector<double> calls = steps_.stop().inferences;
    std::ranges::sort(calls);
    return {percentile(calls, 0.95), platform::peak_memory()};
  }

  bool has_independent_rows(double /*timeout*/) override { return loaded_->has_independent_rows(); }

 private:
  [[nodiscard]] std::size_t call_size(std::size_t most) const {
    if (work_.batching() == Batching::rows) return 1;  // Such an item is a whole call.
    return work_.call_size > 0 ? work_.call_size : std::max<std::size_t>(most, 1);
  }

  std::size_t make_call(std::size_t most_rows, std::size_t first, std::size_t count) {
    const auto place = [&](std::size_t i) { return (first + i) % work_.items.size(); };
    // Users call a session directly, and a pipeline's overhead would show on a tiny model.
    if (const Session* session = loaded_->session()) {
      const auto& inputs = std::get<Tensors>(work_.items[place(0)]);
      const std::size_t rows = work_.rows.empty() ? 1 : work_.rows[place(0)];
      if (most_rows == 0 || rows <= most_rows) {
        std::ignore = session->run(inputs);
        return rows;
      }
      std::ignore = session->run(slice_inputs(work_.graph(), inputs, 0, most_rows));
      return most_rows;
    }
    loaded_->pipeline().run(
        count, [&](std::size_t i) { return call_.prepare(work_.items[place(i)], place(i)); },
        [](std::size_t, Row* row) { std::ignore = row->finish(); });
    return count;
  }

  Workload work_;
  StepLog steps_;
  std::shared_ptr<LoadedTask> loaded_;
  Call call_;
  LoadGenerator generator_;
};

}  // namespace

std::unique_ptr<Instance> load_here(const Context& context, Workload workload,
                                    const LoadOptions& options) {
  return std::make_unique<LocalInstance>(context, std::move(workload), options);
}

Context quieter(const Context& context) {
  ContextOptions options = context.options();
  options.log = [context](LogLevel, std::string_view text) { context.log(LogLevel::debug, text); };
  return Context(options);
}

}  // namespace ortune
