#include "ortune/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/names.h"
#include "base/strings.h"

namespace ortune {

std::string_view to_string(Goal goal) noexcept { return name_at(goal, {"throughput", "latency"}); }

std::string_view to_string(Accuracy accuracy) noexcept {
  return name_at(accuracy, {"exact", "close", "fast"});
}

std::string_view to_string(Optimization optimization) noexcept {
  return name_at(optimization, {"none", "basic", "extended", "all"});
}

std::string describe(const Settings& settings) {
  std::string text = settings.threads == 0 ? "all threads" : counted(settings.threads, "thread");
  if (settings.streams > 1) text += ", " + counted(settings.streams, "stream");
  if (settings.batch > 0) text += fmt::format(", batch {}", settings.batch);
  if (settings.batch_tokens > 0 && settings.batch != 1) {
    text += fmt::format(", {} tokens", settings.batch_tokens);
  }
  if (!settings.buckets.empty()) {
    text += fmt::format(", buckets {}", fmt::join(settings.buckets, "/"));
  }
  if (!settings.length_buckets.empty()) {
    text += fmt::format(", lengths {}", fmt::join(settings.length_buckets, "/"));
  }
  if (settings.assume_independent_rows) text += ", rows assumed independent";
  if (settings.streams > 1 && !settings.lend_threads) text += ", no lending";
  if (!settings.spinning) text += ", no spin";
  if (!settings.arena) text += ", no arena";
  if (!settings.memory_pattern) text += ", no pattern";
  if (settings.optimization != Optimization::all) {
    text += fmt::format(", opt {}", to_string(settings.optimization));
  }
  return text;
}

}  // namespace ortune
