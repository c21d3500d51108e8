#include "ortune/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.h"

namespace ortune {

std::string_view to_string(Goal goal) noexcept {
  switch (goal) {
    case Goal::throughput: return "throughput";
    case Goal::latency: return "latency";
  }
  return {};
}

std::string_view to_string(Accuracy accuracy) noexcept {
  switch (accuracy) {
    case Accuracy::exact: return "exact";
    case Accuracy::close: return "close";
    case Accuracy::fast: return "fast";
  }
  return {};
}

std::string_view to_string(Optimization optimization) noexcept {
  switch (optimization) {
    case Optimization::none: return "none";
    case Optimization::basic: return "basic";
    case Optimization::extended: return "extended";
    case Optimization::all: return "all";
  }
  return {};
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
  if (!settings.spinning) text += ", no spin";
  if (!settings.arena) text += ", no arena";
  if (!settings.memory_pattern) text += ", no pattern";
  if (settings.optimization != Optimization::all) {
    text += fmt::format(", opt {}", to_string(settings.optimization));
  }
  return text;
}

}  // namespace ortune
