#include "tune/space.h"

#include <algorithm>

#include "base/setting_limits.h"
#include "plan/overrides.h"

namespace ortune {
namespace {

/// A call is shared between the streams, so none gets more rows than its share. With no rows
/// in the space it is 0, which leaves the batch unset.
int within_share(int rows, const Space& space, int streams) {
  return std::min(std::max(1, rows), (static_cast<int>(space.rows) + streams - 1) / streams);
}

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
    out.add([&](Settings& settings) { settings = with_streams(space, base, threads, streams); });
  };
  const int most = base.threads;
  const bool spread = space.goal == Goal::throughput;
  for (const int streams : {most, 1, most / 2, most / 4}) split(most, spread ? streams : 1);
  // Fewer threads can win where cores share an execution unit or memory is the limit.
  if (most > 2 || space.tiny || !spread) split(most / 2, std::min(base.streams, most / 2));
  if (!spread) split(most / 4, 1);
  if (space.tiny) split(1, 1);
}

/// The likeliest first. A device may gain nothing from the next size up, and much from a later one.
std::vector<int> sizes_near(const Space& space, int size) {
  if (space.on_device) return {size * 4, size * 2, size * 16, size / 2, size / 4};
  if (space.batching == Batching::tokens) return {size * 2, size / 2, size * 4, size / 4};
  return {size * 2, size / 2, size * 4, size / 4, size / 16};
}

void vary_batching(const Space& space, const Settings& base, Collector& out) {
  if (space.goal == Goal::latency) return;
  if (space.batching == Batching::tokens && base.batch != 1) {
    constexpr int kLeastTokens = 16;
    const int tokens = base.batch_tokens;
    for (const int budget : sizes_near(space, tokens)) {
      if (budget < kLeastTokens || budget > kLargestBatch) continue;
      out.add([&](Settings& settings) { settings.batch_tokens = budget; });
    }
  }
  if (space.batching == Batching::steps) {
    for (const int size : {decoded_together(base) * 2, decoded_together(base) / 2}) {
      if (size < 1 || size > kMostDecoded) continue;
      out.add([&](Settings& settings) { settings.batch = size; });
    }
  }
  if (space.batching == Batching::rows) {
    const int rows = within_share(base.batch > 0 ? base.batch : static_cast<int>(kWholeBatch),
                                  space, base.streams);
    for (const int size : sizes_near(space, rows)) {
      const int allowed = within_share(size, space, base.streams);
      if (allowed != rows) out.add([&](Settings& settings) { settings.batch = allowed; });
    }
  }
}

void vary_options(const Space& space, const Settings& base, Collector& out) {
  if (base.streams > 1) out.add([](Settings& s) { s.lend_threads = !s.lend_threads; });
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
void shrink(const Space& space, Collector& out) {
  for (const int divisor : {2, 4, 8, 32, 256}) {
    out.add([&](Settings& s) {
      if (space.batching == Batching::tokens && divisor <= 32) {
        s.batch_tokens = std::max(1, s.batch_tokens / divisor);
      }
      if (space.batching == Batching::rows) {
        s.batch = std::max(1, (s.batch > 0 ? s.batch : static_cast<int>(kWholeBatch)) / divisor);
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
}

}  // namespace

Settings starting_point(const Space& space) {
  Settings settings = overridden(space.defaults, space.fixed);
  if (space.batching == Batching::tokens && !space.invariant) settings.batch = 1;
  return settings;
}

std::vector<Settings> fallbacks(const Space& space, const Settings& start) {
  Collector out(space, start);
  if (space.limited) {
    shrink(space, out);
  } else if (space.batching == Batching::tokens) {
    out.add([](Settings& s) { s.batch = 1; });
  }
  return out.found();
}

Settings with_streams(const Space& space, Settings base, int threads, int streams) {
  const int before = std::max(1, base.threads / base.streams);
  const int after = std::max(1, threads / streams);
  if (space.batching == Batching::tokens && !space.fixed.batch_tokens) {
    base.batch_tokens = base.batch_tokens / before * after;
  }
  if (space.batching == Batching::rows && !space.fixed.batch) {
    const int rows = base.batch > 0 ? base.batch : static_cast<int>(kWholeBatch);
    base.batch = within_share(rows * after / before, space, streams);
  }
  base.threads = threads;
  base.streams = streams;
  return base;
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
