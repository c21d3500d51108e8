#include "tune/space.h"

#include <algorithm>

#include "plan/overrides.h"

namespace ortune {
namespace {

/// Collects distinct settings that respect what the user has fixed.
class Collector {
 public:
  Collector(const Space& space, const Settings& base) : fixed_(space.fixed), base_(base) {}

  template <class Change>
  void add(Change change) {
    Settings settings = base_;
    change(settings);
    const bool allowed = settings.streams <= settings.threads &&
                         fixed_.streams.value_or(settings.streams) <= settings.threads &&
                         overridden(settings, fixed_) == settings;
    if (allowed && settings != base_ && std::ranges::count(found_, settings) == 0) {
      found_.push_back(settings);
    }
  }

  [[nodiscard]] const std::vector<Settings>& found() const { return found_; }

 private:
  const Overrides& fixed_;
  const Settings& base_;
  std::vector<Settings> found_;
};

void vary_threads(const Space& space, const Settings& base, Collector& out) {
  const auto split = [&](int threads, int streams) {
    if (threads < 1 || streams < 1) return;
    out.add([&](Settings& settings) {
      settings.threads = threads;
      settings.streams = streams;
      // Each thread keeps about as much work in a batch as it has now.
      if (space.batching == Batching::tokens && !space.fixed.batch_tokens) {
        const int a_thread = base.batch_tokens / std::max(1, base.threads / base.streams);
        settings.batch_tokens = a_thread * std::max(1, threads / streams);
      }
      if (space.batching == Batching::rows && !space.fixed.batch && streams > 1) {
        settings.batch = (static_cast<int>(space.rows) + streams - 1) / streams;
      }
    });
  };
  const int most = base.threads;
  const bool spread = space.goal == Goal::throughput;
  for (const int streams : {1, most / 4, most / 2, most}) split(most, spread ? streams : 1);
  // Fewer threads can win where cores share an execution unit or memory is the limit.
  split(most / 2, base.streams == 1 ? 1 : std::min(base.streams, most / 2));
  if (!spread) split(most / 4, 1);
  if (space.tiny) split(1, 1);
}

void vary_batching(const Space& space, const Settings& base, Collector& out) {
  if (space.goal == Goal::latency) return;
  if (space.batching == Batching::tokens && base.batch != 1) {
    const int tokens = base.batch_tokens;
    for (const int budget : {tokens * 2, tokens / 2, tokens * 4, tokens / 4}) {
      if (budget > 0) out.add([&](Settings& settings) { settings.batch_tokens = budget; });
    }
  }
  if (space.batching == Batching::rows) {
    const int largest = base.batch > 0 ? base.batch : static_cast<int>(space.rows);
    for (const int divisor : {2, 4, 8, 32, 256}) {
      out.add([&](Settings& settings) { settings.batch = std::max(1, largest / divisor); });
    }
  }
}

void vary_options(const Space& space, const Settings& base, Collector& out) {
  // Only helper threads spin.
  if (base.threads > base.streams) out.add([](Settings& s) { s.spinning = !s.spinning; });
  out.add([](Settings& s) { s.arena = !s.arena; });
  out.add([](Settings& s) { s.memory_pattern = !s.memory_pattern; });
  if (space.keep_graph) return;
  for (const Optimization level : {Optimization::extended, Optimization::basic}) {
    out.add([&](Settings& settings) { settings.optimization = level; });
  }
}

/// Ever smaller batches, and at last all threads on one input.
std::vector<Settings> within_limits(const Space& space, const Settings& defaults) {
  Collector out(space, defaults);
  for (const int divisor : {2, 4, 8, 32}) {
    out.add([&](Settings& s) {
      if (space.batching == Batching::tokens) {
        s.batch_tokens = std::max(1, s.batch_tokens / divisor);
      }
      if (space.batching == Batching::rows) {
        s.batch = std::max(1, static_cast<int>(space.rows) / divisor);
      }
    });
  }
  for (const bool arena : {true, false}) {
    out.add([&](Settings& s) {
      s.streams = 1;
      s.arena = s.memory_pattern = arena;
      if (space.batching) s.batch = 1;
    });
  }
  std::vector<Settings> points{defaults};
  points.insert(points.end(), out.found().begin(), out.found().end());
  return points;
}

}  // namespace

std::vector<Settings> starting_points(const Space& space) {
  const Settings defaults = overridden(space.defaults, space.fixed);
  Collector safer(space, defaults);
  if (space.batching == Batching::tokens) safer.add([](Settings& s) { s.batch = 1; });
  if (!space.invariant && !safer.found().empty()) return safer.found();
  if (space.limited) return within_limits(space, defaults);
  std::vector<Settings> points{defaults};
  points.insert(points.end(), safer.found().begin(), safer.found().end());
  return points;
}

std::vector<Settings> variants(const Space& space, SettingGroup group, const Settings& base) {
  Collector out(space, base);
  switch (group) {
    case SettingGroup::threads: vary_threads(space, base, out); break;
    case SettingGroup::batching: vary_batching(space, base, out); break;
    case SettingGroup::options: vary_options(space, base, out); break;
  }
  return out.found();
}

}  // namespace ortune
