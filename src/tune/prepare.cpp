#include "tune/prepare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "batch/rows.h"
#include "ortune/error.h"
#include "session/signature.h"
#include "tasks/tensors/generate.h"
#include "tasks/tensors/task.h"
#include "tasks/text/detect.h"
#include "tasks/text/generate.h"
#include "tasks/text/task.h"

namespace ortune {
namespace {

constexpr std::size_t kMostTexts = 4096;
constexpr std::size_t kCheckedTexts = 32;
constexpr std::size_t kMostCalls = 64;

constexpr std::size_t kEnoughForLossy = 100;

void require(bool holds, const char* message, const char* cause, const char* hint) {
  if (!holds) throw Error(ErrorCode::invalid_argument, message, cause, hint);
}

void check_options(const TuneOptions& options) {
  require(options.budget.count() > 0 && options.budget <= std::chrono::hours(24),
          "the budget is out of range", "it must be over 0 and at most 24 hours",
          "for example `--budget 60s`");
  const int kinds = static_cast<int>(!options.texts.empty()) +
                    static_cast<int>(!options.calls.empty()) +
                    static_cast<int>(!options.shapes.empty());
  require(kinds <= 1, "there is more than one kind of input",
          "texts, tensors and `--shapes` exclude each other", "pass just one of them");
  bool finite = std::isfinite(options.gate.max_relative_error + options.gate.min_invariance);
  for (const auto& [name, limit] : options.gate.output_errors) finite &= std::isfinite(limit);
  require(finite, "the gate's limits are not valid", "a plan cannot record NaN or Inf",
          "use a large number to lift a limit");
  require(options.overrides.threads != 0, "cannot tune for 0 threads",
          "a plan has a definite number", "pass `--threads` 1 or more");
}

/// Whole blocks from all over the input. Neighbours stay together, because how much plain ONNX
/// Runtime pads depends on who they are.
std::vector<std::string> sample_texts(const std::vector<std::string>& texts, int max_tokens) {
  std::vector<std::size_t> blocks((texts.size() + kPlainBatch - 1) / kPlainBatch);
  std::iota(blocks.begin(), blocks.end(), 0);
  // A last block that is short stays last, so that it shifts no other.
  std::shuffle(blocks.begin(), blocks.end() - 1, std::mt19937());
  const std::size_t longest = static_cast<std::size_t>(max_tokens) * 64;
  std::vector<std::string> sample;
  for (const std::size_t block : blocks) {
    if (sample.size() >= kMostTexts) break;
    const std::size_t end = std::min((block + 1) * kPlainBatch, texts.size());
    for (std::size_t i = block * kPlainBatch; i < end; ++i) {
      // What lies far past the length limit would only be copied to every child.
      sample.push_back(texts[i].substr(0, texts[i].find(' ', longest)));
    }
  }
  return sample;
}

/// The longest text of a typical block; the shortest, the longest and the median text; then others
/// from all over.
std::vector<std::size_t> texts_to_check(const std::vector<std::string>& texts) {
  const auto length = [&](std::size_t i) { return texts[i].size(); };
  std::vector<std::size_t> order(texts.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::size_t> widest;
  for (std::size_t first = 0; first < order.size(); first += kPlainBatch) {
    const auto block = std::span(order).subspan(first, std::min(kPlainBatch, order.size() - first));
    widest.push_back(std::ranges::max(block, {}, length));
  }
  std::ranges::stable_sort(widest, {}, length);
  std::ranges::stable_sort(order, {}, length);
  std::vector<std::size_t> checked{widest[widest.size() / 2], order.front(), order.back(),
                                   order[order.size() / 2]};
  std::ranges::shuffle(order, std::mt19937());
  for (const std::size_t i : order) {
    if (checked.size() < kCheckedTexts && std::ranges::count(checked, i) == 0) checked.push_back(i);
  }
  return checked;
}

Prepared prepare_texts(const Model& model, const TextSpec& spec, const TuneOptions& options) {
  Prepared prepared{.job = {.model = model, .goal = options.goal, .embed = options.embed},
                    .task = spec.key(),
                    .defaults = text_defaults};
  if (options.texts.empty()) {
    prepared.job.texts = generate_texts(spec, 16 * kPlainBatch);
    prepared.notes.emplace_back(
        "No inputs were given, so sentences of random words were used; pass `--inputs` to tune on "
        "your own lengths.");
  } else {
    prepared.job.texts = sample_texts(options.texts, spec.max_tokens);
  }
  prepared.job.checked = texts_to_check(prepared.job.texts);
  if (spec.scores) prepared.job.query = options.query.value_or(query_like(prepared.job.texts[0]));
  for (const auto& [name, limit] : options.gate.output_errors) {
    require(name == (spec.scores ? kScoreOutput : kEmbeddingOutput),
            "the gate names an unknown output",
            "a text model has one, called `embedding` or `score`", "give the limit without a name");
  }
  return prepared;
}

Prepared prepare_tensors(const Model& model, const TuneOptions& options) {
  Prepared prepared{.job = {.model = model, .goal = options.goal},
                    .task = {.name = kTensorsTask},
                    .defaults = tensor_defaults};
  std::vector<Tensors>& calls = prepared.job.calls;
  std::size_t bytes = 0;
  for (const Tensors& call : options.calls) {
    check_inputs(model.info(), call);
    if (calls.size() < kMostCalls && bytes < kMostJobBytes) {
      bytes += bytes_in(calls.emplace_back(call));
    }
  }
  if (calls.empty()) {
    const auto rows = options.goal == Goal::latency ? options.overrides.batch.value_or(1) : 32;
    calls = {options.shapes.empty()
                 ? generate_inputs(model.info(), Ranges::resolve(model.info(), options.ranges),
                                   std::max(rows, 1))
                 : generate_inputs(model.info(), options.shapes, std::max(rows, 1))};
    check_inputs(model.info(), calls[0]);
    std::vector<std::string> shapes;
    for (const auto& [name, tensor] : calls[0]) {
      shapes.push_back(fmt::format("`{}` {}", name, to_string(tensor.shape())));
    }
    prepared.notes.push_back(
        fmt::format("No inputs were given, so random ones were used ({}); `--shapes` or `--inputs` "
                    "changes that.",
                    shapes.empty() ? "none" : fmt::to_string(fmt::join(shapes, ", "))));
  }
  for (const auto& [name, limit] : options.gate.output_errors) require_output(model.info(), name);
  return prepared;
}

Prepared prepare_task(const Context& context, const Model& model, const TuneOptions& options) {
  const Detection found =
      detect_task(context, model,
                  {options.task, options.embed, !options.texts.empty(),
                   !options.calls.empty() || !options.shapes.empty(), options.query.has_value()});
  if (found.spec) return prepare_texts(model, *found.spec, options);
  Prepared prepared = prepare_tensors(model, options);
  if (!found.why_not_text.empty()) {
    prepared.notes.push_back(
        fmt::format("The plan is for raw tensors, not for `embed`: {}.", found.why_not_text));
  }
  return prepared;
}

}  // namespace

Prepared prepare(const Context& context, const Model& given, const TuneOptions& options) {
  check_options(options);
  const Model model = with_fixed_dimensions(given, options.ranges);
  Prepared prepared = prepare_task(context, model, options);
  prepared.job.ranges = options.ranges;
  prepared.job.cache = options.cache.value_or(true);
  std::size_t real_inputs = options.texts.size();
  for (const Tensors& call : options.calls) {
    real_inputs += std::max<std::size_t>(1, batch_rows(model.info(), call));
  }
  const Accuracy asked =
      options.accuracy.value_or(real_inputs > 0 ? Accuracy::close : Accuracy::exact);
  if (asked != Accuracy::exact && real_inputs < kEnoughForLossy) {
    prepared.notes.push_back(
        fmt::format("With under {} real inputs (here {}), only exact candidates are tried.",
                    kEnoughForLossy, real_inputs));
  } else if (options.accuracy.value_or(Accuracy::exact) != Accuracy::exact) {
    prepared.notes.push_back(fmt::format(
        "No candidate trades accuracy for speed, so the plan is exact, which also meets `{}`.",
        to_string(asked)));
  }
  return prepared;
}

}  // namespace ortune
