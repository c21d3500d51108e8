#include "plan/overrides.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/setting_limits.h"
#include "ortune/error.h"
#include "plan/option_tables.h"

namespace ortune {
namespace {

void check_range(const char* name, int value, int least, int most) {
  if (value >= least && value <= most) return;
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is out of range", name),
              fmt::format("it is {}", value), fmt::format("use {} to {}", least, most));
}

std::vector<int> as_buckets(std::vector<int> sizes) {
  constexpr int kMostBuckets = 64;
  std::ranges::sort(sizes);
  sizes.erase(std::ranges::unique(sizes).begin(), sizes.end());
  check_range("the number of buckets", static_cast<int>(sizes.size()), 0, kMostBuckets);
  for (const int size : sizes) check_range("buckets", size, 1, kLargestBatch);
  return sizes;
}

}  // namespace

Settings overridden(Settings settings, const Overrides& overrides) {
  const int threads = overrides.threads.value_or(settings.threads);
  check_range("threads", threads, 0, kMostThreads);
  check_range("streams", overrides.streams.value_or(settings.streams), 1, kMostThreads);
  check_range("batch", overrides.batch.value_or(settings.batch), 0, kLargestBatch);
  check_range("batch_tokens", overrides.batch_tokens.value_or(settings.batch_tokens), 0,
              kLargestBatch);
  if (!overrides.streams && overrides.threads && settings.streams > 1) {
    settings.streams = std::max(1, threads * settings.streams / std::max(1, settings.threads));
  }
  settings = OptionValues::of(overrides).as(std::move(settings));
  if (overrides.threads && threads > 0 && settings.streams > threads) {
    throw Error(ErrorCode::invalid_argument, "there are more streams than threads",
                fmt::format("{} streams need {} threads", settings.streams, settings.streams),
                "raise `--threads`, or lower `--streams`");
  }
  settings.threads = threads == 0 ? 0 : std::max(threads, settings.streams);
  settings.buckets = as_buckets(std::move(settings.buckets));
  settings.length_buckets = as_buckets(std::move(settings.length_buckets));
  return settings;
}

Overrides pin(const Settings& settings) { return OptionValues::all_of(settings).as<Overrides>(); }

}  // namespace ortune
