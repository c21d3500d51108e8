#include "server/metrics.h"

#include <fmt/format.h>

#include <algorithm>

namespace ortune::server {
namespace {

std::string label(std::string_view name, std::string_view value) {
  std::string text = fmt::format("{}=\"", name);
  for (const char c : value) {
    if (c == '\\' || c == '"' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

/// Writes the lines of one metric of one model.
struct Samples {
  template <class Value>
  void add(Value value, const std::string& labels = {}, std::string_view suffix = {}) const {
    text += fmt::format("ortune_{}{}{{{}{}{}}} {}\n", name, suffix, label("model", model),
                        labels.empty() ? "" : ",", labels, value);
  }

  /// `counts` has one more entry than there are bounds.
  void add_histogram(std::span<const double> bounds, std::span<const std::uint64_t> counts,
                     double sum) const {
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < counts.size(); ++i) {
      add(total += counts[i], label("le", i < bounds.size() ? fmt::to_string(bounds[i]) : "+Inf"),
          "_bucket");
    }
    add(sum, {}, "_sum");
    add(total, {}, "_count");
  }

  std::string& text;
  std::string_view name;
  std::string_view model;
};

}  // namespace

void RequestMetrics::add(int status, double seconds, std::size_t truncated) {
  constexpr std::size_t kLatest = 1024;
  const auto& bounds = RequestCounts::kBounds;
  const std::scoped_lock lock(mutex_);
  ++counts_.by_status[status];
  if (status != 200) return;
  ++counts_.by_time[std::ranges::lower_bound(bounds, seconds) - bounds.begin()];
  counts_.seconds += seconds;
  counts_.truncated += truncated;
  counts_.latencies.resize(std::min(kLatest, succeeded_ + 1));
  counts_.latencies[succeeded_++ % kLatest] = seconds;
}

RequestCounts RequestMetrics::counts() const {
  const std::scoped_lock lock(mutex_);
  return counts_;
}

std::string prometheus_text(const std::vector<ModelStatus>& models) {
  std::string text;
  const auto metric = [&](const char* name, const char* type, const char* help, const auto& write) {
    text += fmt::format("# HELP ortune_{0} {1}\n# TYPE ortune_{0} {2}\n", name, help, type);
    for (const ModelStatus& each : models) write(Samples{text, name, each.name}, each);
  };
  using Out = const Samples&;
  using Of = const ModelStatus&;
  metric("ready", "gauge", "Whether the model is loaded, warm and working.",
         [](Out out, Of of) { out.add(of.ready && !of.failed ? 1 : 0); });
  metric("provider", "gauge", "The providers in use.", [](Out out, Of of) {
    const Configuration& used = of.configuration;
    for (const std::string& each : used.providers) {
      out.add(1, label("provider", each.substr(0, each.find(':'))) + ',' +
                     label("runtime", used.runtime));
    }
  });
  metric("requests_total", "counter", "Requests for the model, by status; 499 if the client left.",
         [](Out out, Of of) {
           for (const auto& [status, count] : of.by_status) {
             out.add(count, label("status", std::to_string(status)));
           }
         });
  metric("request_seconds", "histogram", "From a whole request to its response.",
         [](Out out, Of of) { out.add_histogram(RequestCounts::kBounds, of.by_time, of.seconds); });
  metric("truncated_texts_total", "counter", "Texts that were cut to the model's length.",
         [](Out out, Of of) { out.add(of.truncated); });
  metric("queue_seconds_total", "counter", "Time that requests have waited.",
         [](Out out, Of of) { out.add(of.work.queue_seconds); });
  metric("compute_seconds_total", "counter", "Time that batches have taken.",
         [](Out out, Of of) { out.add(of.work.compute_seconds); });
  metric("queue_rows", "gauge", "Rows that are waiting.",
         [](Out out, Of of) { out.add(of.work.waiting_rows); });
  metric("batch_rows", "histogram", "The sizes of batches.", [](Out out, Of of) {
    const BatcherStats& work = of.work;
    std::vector<double> bounds{1};
    while (bounds.size() + 1 < work.batches_by_size.size()) bounds.push_back(2 * bounds.back());
    out.add_histogram(bounds, work.batches_by_size, static_cast<double>(work.rows));
  });
  return text;
}

}  // namespace ortune::server
