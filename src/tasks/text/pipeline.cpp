#include "tasks/text/pipeline.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/copy.h"
#include "base/stage_timer.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ortune/error.h"
#include "pipeline/rows.h"
#include "pipeline/token_batches.h"
#include "tasks/quality.h"
#include "tasks/text/task.h"

namespace ortune {
namespace {

// A window is sorted as a whole: large enough that batches need almost no padding, and small enough
// that two of them, with their vectors, take a few megabytes.
constexpr std::size_t kWindowTexts = 2048;
constexpr std::size_t kWindowTokens = std::size_t{1} << 18U;

Loaded load_text_model(const Context& context, const Model& model, const TextSpec& spec,
                       bool force_batching, const SessionOptions& session) {
  return load(context, model, text_task(spec), session,
              [&](Settings& settings, ShapeRanges& ranges, const Providers& providers) {
                if (force_batching && !session.overrides.batch) settings.batch = 0;
                add_text_ranges(model, spec, providers, ranges);
                if (const int most = most_rows(model, spec, ranges); most > 0) {
                  settings.batch = settings.batch == 0 ? most : std::min(settings.batch, most);
                }
              });
}

/// Whether a plan for lower precision has shown on real texts that batches change nothing.
bool gated_in_batches(const Configuration& configuration) {
  const auto& plan = configuration.plan;
  if (!plan || plan->goal != Goal::throughput || plan->recipe != configuration.recipe) return false;
  const auto measured = plan->quality.find(kInvariance);
  return measured != plan->quality.end() && measured->second >= Gate().min_invariance;
}

}  // namespace

/// Consecutive texts on their way to becoming vectors.
struct TextPipeline::Window {
  std::vector<TextRow> texts;
  bool last = false;
  std::vector<Batch> batches;
  Tensor vectors;
  std::optional<Streams::Job> job;  // Last, so that it ends before what it uses.
};

TextPipeline::TextPipeline(const Context& context, const Model& model, TextSpec spec,
                           bool force_batching, const SessionOptions& session)
    : spec_(std::move(spec)),
      force_batching_(force_batching),
      loaded_(load_text_model(context, model, spec_, force_batching, session)),
      encoder_(spec_, *loaded_.engine),
      streams_(configuration().settings.streams) {}

// Found out when it first matters, so that a single query never pays for the check.
bool TextPipeline::is_invariant() {
  const std::scoped_lock lock(mutex_);
  if (!invariant_) {
    invariant_ = !scales_whole_batch(loaded_.engine->model().info()) &&
                 (gated_in_batches(configuration()) || encoder_.is_invariant());
  }
  return *invariant_;
}

bool TextPipeline::may_batch() {
  if (force_batching_ || configuration().settings.batch == 1 || is_invariant()) return true;
  if (!said_unbatched_.exchange(true)) {
    context().log(
        LogLevel::warning,
        fmt::format(
            "this model's {} for a text changes with the other texts in its batch, so texts run "
            "one at a time; `--force-batching` overrides that",
            spec_.scores ? "score" : "vector"));
  }
  return false;
}

std::unique_ptr<TextPipeline::Window> TextPipeline::read_window(const NextText& next,
                                                                const Tokenize& tokenize,
                                                                EmbedStats& stats) {
  auto window = std::make_unique<Window>();
  std::vector<std::size_t> lengths;
  const std::size_t tokens_before = stats.tokens;
  while (lengths.size() < kWindowTexts && stats.tokens - tokens_before < kWindowTokens) {
    const auto text = next();
    window->last = !text;
    if (!text) break;
    ++stats.texts;
    const StageTimer timer(context(), Step::preprocessing);
    if (find_invalid_utf8(*text)) require_utf8(*text, fmt::format("text {}", stats.texts));
    const TextRow& row = window->texts.emplace_back(tokenize.row(*text));
    if (row.truncated) {
      spec_.limits.allow_cut(
          tokenize.kind,
          fmt::format("{} {}", spec_.scores ? "the query with document" : "text", stats.texts));
    }
    stats.tokens += row.ids.size();
    stats.truncated += row.truncated ? 1 : 0;
    lengths.push_back(std::max(row.ids.size(), spec_.graph.fixed_length));
  }
  Settings settings = configuration().settings;
  if (spec_.graph.fixed_rows > 0) settings.batch_tokens = 0;  // Every batch costs the same.
  if (lengths.size() > 1 && !may_batch()) settings.batch = 1;
  window->batches = plan_batches(
      lengths, settings,
      {.skips_padding = encoder_.skips_padding(), .others_busy = calls_ >= settings.streams});
  window->vectors = encoder_.allocate(lengths.size());
  return window;
}

// Keeps two windows going: while the streams finish one, the next is read, tokenized and queued.
EmbedStats TextPipeline::pump(const NextText& next, const Tokenize& tokenize,
                              const Embedder::Sink& sink,
                              const std::function<void(std::size_t)>& on_batch) {
  const auto work_on = [&](const Window& window) {
    return [&](std::size_t batch) {
      context().throw_if_cancelled();
      encoder_.encode(window.texts, window.batches[batch], window.vectors);
      if (on_batch) on_batch(window.batches[batch].size());
    };
  };
  ++calls_;
  const auto leave = [](std::atomic<int>* calls) { --*calls; };
  const std::unique_ptr<std::atomic<int>, decltype(leave)> call(&calls_, leave);
  EmbedStats stats;
  auto current = read_window(next, tokenize, stats);
  if (current->last) {
    streams_.run(current->batches.size(), work_on(*current));
  } else {
    current->job.emplace(streams_, current->batches.size(), work_on(*current));
  }
  while (current) {
    auto following = current->last ? nullptr : read_window(next, tokenize, stats);
    if (following) following->job.emplace(streams_, following->batches.size(), work_on(*following));
    if (current->job) current->job->wait();
    if (!current->texts.empty()) sink(current->vectors);
    current = std::move(following);
  }
  return stats;
}

Tensor TextPipeline::collect(std::span<const std::string> texts, const Tokenize& tokenize,
                             EmbedStats* stats) {
  Tensor result = encoder_.allocate(texts.size());
  auto text = texts.begin();
  auto end_of_result = result.mutable_bytes().begin();
  std::vector<std::size_t> cut;
  const auto noting = [&](std::string_view each) {
    TextRow row = tokenize.row(each);
    if (row.truncated) cut.push_back(static_cast<std::size_t>(text - texts.begin()) - 1);
    return row;
  };
  const EmbedStats counted = pump(
      [&] { return text == texts.end() ? std::nullopt : std::optional<std::string_view>(*text++); },
      {noting, tokenize.kind},
      [&](const Tensor& part) { end_of_result = copy_block(part.bytes(), end_of_result); });
  if (stats != nullptr) {
    *stats = counted;
    stats->truncated_indices = std::move(cut);
  } else if (!cut.empty() && !said_cut_.exchange(true)) {
    context().log(LogLevel::warning,
                  fmt::format("a text was truncated to {} tokens; later ones are not reported",
                              spec_.limits.of(tokenize.kind)));
  }
  return result;
}

std::string TextPipeline::fingerprint(const std::map<std::string, std::string>& options) {
  TaskKey key = spec_.key();
  for (const auto& [name, value] : options) {
    key.options.erase(name);
    if (!value.empty()) key.options[name] = value;
  }
  if (force_batching_ && configuration().settings.batch != 1 && !is_invariant()) {
    key.options["force_batching"] = "true";
  }
  return fingerprint_of(loaded_.engine->model(), key, configuration());
}

}  // namespace ortune
