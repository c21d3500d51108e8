#include "tune/prepare.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "engine/signature.h"
#include "ortune/error.h"
#include "pipeline/generate.h"
#include "pipeline/rows.h"
#include "tasks/detect.h"
#include "tasks/tensors/task.h"
#include "tasks/text/generate.h"
#include "tasks/text/task.h"
#include "tune/prepare_media.h"

namespace ortune {
namespace {

constexpr std::size_t kMostTexts = 4096;
constexpr std::size_t kCheckedTexts = 32;
constexpr std::size_t kMostCalls = 64;

void require(bool holds, const char* message, const char* cause, const char* hint) {
  if (!holds) throw Error(ErrorCode::invalid_argument, message, cause, hint);
}

void check_options(const TuneOptions& options) {
  require(options.budget.count() > 0 && options.budget <= std::chrono::hours(24),
          "the budget is out of range", "it must be over 0 and at most 24 hours",
          "for example `--budget 60s`");
  const int kinds = static_cast<int>(!options.texts.empty()) +
                    static_cast<int>(!options.calls.empty()) +
                    static_cast<int>(!options.shapes.empty()) + (options.images ? 1 : 0) +
                    (options.clips ? 1 : 0);
  require(kinds <= 1, "there is more than one kind of input",
          "texts, pictures, audio, tensors and `--shapes` exclude each other",
          "pass just one of them");
  const Gate& gate = options.gate;
  bool finite = std::isfinite(gate.max_relative_error + gate.min_invariance);
  for (const auto& [name, limit] : gate.output_errors) finite &= std::isfinite(limit);
  for (const auto& [name, limit] : gate.output_cosines) finite &= std::isfinite(limit);
  for (const auto& limit : {gate.min_cosine, gate.min_mean_cosine, gate.min_spearman, gate.min_top1,
                            gate.max_word_error}) {
    finite &= std::isfinite(limit.value_or(0));
  }
  require(finite, "the gate's limits are not valid", "a plan cannot record NaN or Inf",
          "use a large number to lift a limit");
  require(options.overrides.threads != 0, "cannot tune for 0 threads",
          "a plan has a definite number", "pass `--threads` 1 or more");
}

/// What lies far past the length limit would only be copied to every child.
std::string shortened(const std::string& text, int max_tokens) {
  return text.substr(0, text.find(' ', static_cast<std::size_t>(max_tokens) * 64));
}

/// Whole blocks from all over the input. Neighbours stay together, because how much plain ONNX
/// Runtime pads depends on who they are.
std::vector<std::string> sample_texts(const std::vector<std::string>& texts, int max_tokens) {
  std::vector<std::size_t> blocks((texts.size() + kPlainBatch - 1) / kPlainBatch);
  std::iota(blocks.begin(), blocks.end(), 0);
  // A last block that is short stays last, so that it shifts no other.
  std::shuffle(blocks.begin(), blocks.end() - 1, std::mt19937());
  std::vector<std::string> sample;
  for (const std::size_t block : blocks) {
    if (sample.size() >= kMostTexts) break;
    const std::size_t end = std::min((block + 1) * kPlainBatch, texts.size());
    for (std::size_t i = block * kPlainBatch; i < end; ++i) {
      sample.push_back(shortened(texts[i], max_tokens));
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
  Prepared prepared{.job = {.model = model, .embed = options.embed},
                    .task = spec.key(),
                    .defaults = text_defaults,
                    .sample = [spec] { return text_task(spec).sample(); }};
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
  if (!options.texts.empty()) {
    std::vector<std::string>& all = prepared.real.emplace(prepared.job).texts;
    all.clear();
    for (const std::string& text : options.texts) all.push_back(shortened(text, spec.max_tokens));
  }
  return prepared;
}

Prepared prepare_tensors(const Model& model, const TuneOptions& options) {
  const GraphUse task = tensors_task(model, options.ranges);
  Prepared prepared{
      .job = {.model = model}, .task = task.key, .defaults = task.defaults, .sample = task.sample};
  if (!options.calls.empty()) prepared.real.emplace(prepared.job).calls = options.calls;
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

  return prepared;
}

Prepared prepare_task(const Context& context, const Model& model, const TuneOptions& options) {
  TaskHints hints = TaskHints::of(options);
  hints.tensors |= !options.shapes.empty();
  const Detection found = detect_task(context, model, hints);
  if (found.text) return prepare_texts(model, *found.text, options);
  if (found.image) return prepare_images(model, *found.image, options);
  if (found.speech) return prepare_clips(*found.speech, options);
  Prepared prepared = prepare_tensors(model, options);
  if (!found.why_not_text.empty()) {
    prepared.notes.push_back(
        fmt::format("The plan is for raw tensors, not for `embed`: {}.", found.why_not_text));
  }
  return prepared;
}

void check_named_outputs(const Job& job, const Gate& gate) {
  if (job.task != kTensorsTask) {
    require(gate.output_cosines.empty(), "the gate names an output",
            "this task has one answer for each input", "give the limit without a name");
  }
  for (const auto& limits : {gate.output_errors, gate.output_cosines}) {
    for (const auto& [name, limit] : limits) {
      if (job.is_tensors()) {
        require_output(job.model.info(), name);
        continue;
      }
      require(job.is_text() && name == (job.query ? kScoreOutput : kEmbeddingOutput),
              "the gate names an unknown output",
              "a text model has one, called `embedding` or `score`",
              "give the limit without a name");
    }
  }
}

}  // namespace

std::vector<Standard> standards_asked(std::string_view task, const TuneOptions& options,
                                      bool real) {
  const Accuracy asked = options.accuracy.value_or(real ? Accuracy::close : Accuracy::exact);
  if (asked == Accuracy::exact) return {};
  return standards_for(task, asked, options.gate, options.measure != nullptr);
}

Prepared prepare(const Context& context, const Model& given, const TuneOptions& options) {
  check_options(options);
  const Model model = with_fixed_dimensions(given, options.ranges);
  Prepared prepared = prepare_task(context, model, options);
  const auto complete = [&](Job& job) {
    job.task = prepared.task.name;
    job.goal = options.goal;
    job.ranges = options.ranges;
    job.cache = options.cache.value_or(true);
  };
  complete(prepared.job);
  if (prepared.real) complete(*prepared.real);
  if (prepared.parts.empty()) {
    prepared.parts = {{.graph = model.info(), .variants = variants_of(model)}};
  }
  check_named_outputs(prepared.job, options.gate);
  prepared.standards = standards_asked(prepared.task.name, options, prepared.real.has_value());
  if (prepared.standards.empty()) prepared.real.reset();
  return prepared;
}

}  // namespace ortune
