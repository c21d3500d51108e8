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

std::string metric_heading(const char* name, const char* type, const char* help) {
  return fmt::format("# HELP ortune_{0} {1}\n# TYPE ortune_{0} {2}\n", name, help, type);
}

std::string server_metrics(const ServerCounts& server) {
  std::string text =
      metric_heading("responses_total", "counter", "All responses, by route and status.");
  for (const auto& [key, count] : server.responses) {
    text += fmt::format("ortune_responses_total{{{},status=\"{}\"}} {}\n",
                        label("route", key.first), key.second, count);
  }
  text += metric_heading("reloads_total", "counter", "Reloads, by whether anything failed.");
  text += fmt::format("ortune_reloads_total{{outcome=\"done\"}} {}\n", server.reloads);
  text += fmt::format("ortune_reloads_total{{outcome=\"failed\"}} {}\n", server.failed_reloads);
  text += metric_heading("dropped_log_lines_total", "counter",
                         "Lines that the log's reader was too slow for.");
  return text + fmt::format("ortune_dropped_log_lines_total {}\n", server.dropped_lines);
}

}  // namespace

void RequestMetrics::add(const Answered& request) {
  constexpr std::size_t kLatest = 1024;
  const auto& bounds = RequestCounts::kBounds;
  const Account& account = request.account;
  const std::scoped_lock lock(mutex_);
  ++server_.responses[{std::string(request.route), request.status}];
  if (request.method != "POST") return;
  if (account.model.empty()) {
    ++server_.without_model[request.status];
    return;
  }
  RequestCounts& counts = models_[account.model];
  const std::uint64_t before = counts.by_status[request.status]++;
  if (request.status != 200) return;
  ++counts.by_time[std::ranges::lower_bound(bounds, request.seconds) - bounds.begin()];
  counts.seconds += request.seconds;
  counts.tokens += account.tokens;
  counts.truncated += account.truncated;
  if (before < kLatest) counts.latencies.emplace_back();
  counts.latencies[before % kLatest] = request.seconds;
}

void RequestMetrics::count(std::uint64_t ServerCounts::* event) {
  const std::scoped_lock lock(mutex_);
  ++(server_.*event);
}

RequestCounts RequestMetrics::of_model(const std::string& name) const {
  const std::scoped_lock lock(mutex_);
  const auto found = models_.find(name);
  return found == models_.end() ? RequestCounts() : found->second;
}

ServerCounts RequestMetrics::of_server() const {
  const std::scoped_lock lock(mutex_);
  return server_;
}

std::string prometheus_text(const std::vector<ModelStatus>& models, const ServerCounts& server) {
  std::string text = server_metrics(server);
  const auto metric = [&](const char* name, const char* type, const char* help, const auto& write) {
    text += metric_heading(name, type, help);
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
  const auto by_status = [](Out out, const std::map<int, std::uint64_t>& counts) {
    for (const auto& [status, count] : counts) {
      out.add(count, label("status", std::to_string(status)));
    }
  };
  metric("requests_total", "counter",
         "POST requests for the model, by status; 499 if the client left.",
         [&](Out out, Of of) { by_status(out, of.by_status); });
  by_status({text, "requests_total", ""}, server.without_model);
  metric("request_seconds", "histogram", "From a whole request to its response.",
         [](Out out, Of of) { out.add_histogram(RequestCounts::kBounds, of.by_time, of.seconds); });
  metric("tokens_total", "counter", "Tokens that the model has run, special ones included.",
         [](Out out, Of of) { out.add(of.tokens); });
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
