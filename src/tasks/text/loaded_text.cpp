#include "tasks/text/loaded_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/utf8.h"
#include "pipeline/rows.h"
#include "tasks/floats.h"
#include "tasks/text/prompts.h"

namespace ortune {
namespace {

// A window is sorted as a whole. It is large enough that batches need almost no padding, and small
// enough that two of them, with their vectors, take a few megabytes.
constexpr std::size_t kWindowTexts = 2048;
constexpr std::size_t kWindowTokens = std::size_t{1} << 18U;
constexpr std::size_t kWindowNumbers = std::size_t{1} << 23U;  // Where each token has a vector.

Loaded load_text_model(const Context& context, const TextTask& task, bool force_batching,
                       const SessionOptions& session) {
  GraphUse use = task.use();
  if (force_batching && !session.overrides.batch) {
    // A plan for a model that may not be batched has a batch of 1.
    use.adjust = [adjust = use.adjust](Settings& settings, auto& ranges, const auto& providers) {
      settings.batch = 0;
      adjust(settings, ranges, providers);
    };
  }
  return load_graph(context, task.model(), use, Batching::tokens, session);
}

/// Whether a plan for lower precision has shown on real texts that batches change nothing.
bool gated_in_batches(const Configuration& configuration) {
  const auto& plan = configuration.plan;
  if (!plan || plan->goal != Goal::throughput || plan->recipe != configuration.recipe) return false;
  const auto measured = plan->quality.find(kInvariance);
  return measured != plan->quality.end() && measured->second >= Gate().min_invariance;
}

Flow text_flow(const TextSpec& spec, const Configuration& configuration, std::size_t dimensions) {
  const Settings& settings = configuration.settings;
  const bool by_token = spec.pooling == Pooling::tokens;
  Flow flow{.streams = settings.streams,
            .window_items = kWindowTexts,
            .window_cost =
                by_token ? std::min(kWindowTokens, kWindowNumbers / dimensions) : kWindowTokens};
  if (!parse_providers(configuration.providers)[0].is_accelerator()) return flow;
  // A GPU embeds several times faster than one thread tokenizes. A window is then read before its
  // texts' lengths are known, so only their number can limit it.
  constexpr std::size_t kTextsAtOnce = 32;
  flow.preparers = std::max(settings.threads, 1);
  flow.items_at_once = kTextsAtOnce;
  flow.windows_ahead = static_cast<std::size_t>(settings.streams) + 2;
  if (by_token) flow.window_items = std::max(kTextsAtOnce, flow.window_cost / spec.max_tokens);
  return flow;
}

}  // namespace

Result TextRow::finish() {
  if (std::ranges::all_of(output, [](float value) { return std::isfinite(value); })) {
    return (*make_result)(*this);
  }
  loaded->reject_not_finite();
}

void LoadedText::reject_not_finite() const {
  throw Error(ErrorCode::runtime,
              fmt::format("`{}` gave no usable {}", task().model().name(),
                          is_vector(task().spec().result) ? "vector" : "score"),
              "it holds NaN or Inf", "try the model's FP32 graph, or export it again");
}

Tensors TextRow::answer() { return loaded->answer(*this); }

Tensors LoadedText::answer(TextRow& row) const {
  if (text().graph.kind.scores()) row.output.push_back(1);
  return {{task().answer_names()[0], float_tensor(row.output, {1})}};
}

LoadedText::LoadedText(const Context& context, const TextTask& task, const LoadOptions& options)
    : LoadedTask(task),
      text_(task.text()),
      force_batching_(text_.force_batching || options.trust_batching),
      loaded_(load_text_model(context, task, force_batching_, options.session)),
      encoder_(text_, *loaded_.engine) {
  start(loaded_.engine->context(), loaded_.configuration,
        text_flow(text_, loaded_.configuration, encoder_.dimensions()));
}

EncodedText LoadedText::tokenize(std::string_view given, const std::optional<std::string>& query,
                                 std::optional<std::size_t> index, const TextCall& call) const {
  const bool pairs = text().graph.kind.pairs;
  const auto name = [&] {
    const char* noun = pairs ? "document" : "text";
    return index ? fmt::format("{} {}", noun, *index + 1) : fmt::format("the {}", noun);
  };
  if (query) require_utf8(*query, "the query");
  if (find_invalid_utf8(given)) require_utf8(given, name());
  EncodedText encoded = text().encode(given, query, call);
  if (encoded.truncated) text().limits.allow_cut(call, pairs ? "the query with " + name() : name());
  return encoded;
}

EncodedText LoadedText::accept_ids(const Item& /*item*/, const TextCall& /*with*/) const {
  task().reject_item();
}

Call LoadedText::text_call(TextCall with, TextRow::Finish finish,
                           std::map<std::string, std::string> options) {
  Call made;
  made.chunk = [this, with](std::string_view given, const ChunkOptions& asked) {
    return text().chunk(given, asked, with);
  };
  made.prepare = [this, with = std::move(with),
                  shared = std::make_shared<const TextRow::Finish>(std::move(finish))](
                     const Item& item, std::optional<std::size_t> index) {
    auto row = std::make_unique<TextRow>();
    row->loaded = this;
    row->make_result = shared;
    row->index = index.value_or(0);
    const Text* given = std::get_if<Text>(&item);
    if (given == nullptr) {
      row->input = accept_ids(item, with);
    } else if (given->keeps_end) {
      TextCall from_end = with;
      from_end.keeps_end = true;
      row->input = tokenize(given->text, given->query, index, from_end);
    } else {
      row->input = tokenize(given->text, given->query, index, with);
    }
    row->tokens = row->input.ids.size();
    row->cost = std::max(row->tokens, text_.graph.fixed_length);
    row->truncated = row->input.truncated;
    return row;
  };
  made.fingerprint = [this, options = std::move(options)] {
    auto all = options;
    if (force_batching_ && configuration().settings.batch != 1 && !is_invariant()) {
      all["force_batching"] = "true";
    }
    return fingerprint(loaded_.engine->model(), all);
  };
  return made;
}

// Checked when it first matters, so that a single query never pays for the check.
bool LoadedText::is_invariant() {
  const std::scoped_lock lock(mutex_);
  if (!invariant_) {
    invariant_ = !scales_whole_batch(loaded_.engine->model().info()) &&
                 (gated_in_batches(configuration()) || encoder_.is_invariant());
  }
  return *invariant_;
}

bool LoadedText::may_batch() {
  if (force_batching_ || configuration().settings.batch == 1 || is_invariant()) return true;
  if (!said_unbatched_.exchange(true)) {
    context().log(
        LogLevel::warning,
        fmt::format(
            "this model's {} for a text changes with the other texts in its batch, so texts run "
            "one at a time; `--force-batching` overrides that",
            text().graph.kind.scores() ? "score" : "vector"));
  }
  return false;
}

std::vector<Batch> LoadedText::batch(std::span<const std::size_t> costs, bool others_busy) {
  Settings settings = configuration().settings;
  if (text().graph.fixed_rows > 0) settings.batch_tokens = 0;  // Every batch costs the same.
  if (costs.size() > 1 && !may_batch()) settings.batch = 1;
  return plan_batches(costs, settings,
                      {.skips_padding = encoder_.skips_padding(), .others_busy = others_busy});
}

void LoadedText::run_batch(std::span<Row* const> rows) {
  std::vector<const EncodedText*> inputs;
  inputs.reserve(rows.size());
  for (Row* row : rows) inputs.push_back(&dynamic_cast<TextRow&>(*row).input);
  std::vector<std::vector<float>> outputs = encoder_.encode(inputs);
  for (std::size_t i = 0; i < rows.size(); ++i) {
    keep(std::move(outputs[i]), dynamic_cast<TextRow&>(*rows[i]));
  }
}

void LoadedText::collect(const Call& call, std::size_t count,
                         const std::function<Item(std::size_t)>& item, const Take& take,
                         EmbedStats* stats) {
  EmbedStats counted;
  pipeline().run(
      count, [&](std::size_t index) { return call.prepare(item(index), index); },
      [&](std::size_t index, Row* row) {
        if (row->truncated) counted.truncated_indices.push_back(index);
        if (row->truncated && stats == nullptr && !said_cut_.exchange(true)) {
          context().log(
              LogLevel::warning,
              fmt::format("a text was truncated to {} tokens; later ones are not reported",
                          row->tokens));
        }
        take(index, counted_result(*row, counted));
      });
  if (stats != nullptr) *stats = std::move(counted);
}

}  // namespace ortune
