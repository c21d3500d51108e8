#include "tune/inputs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <set>

#include "base/strings.h"
#include "engine/signature.h"
#include "ortune/error.h"
#include "pipeline/generate.h"
#include "plan/overrides.h"
#include "tasks/true_labels.h"
#include "tune/precision/held_out.h"

namespace ortune {
namespace {

/// The most items that are timed.
std::size_t timed_count(Batching batching) {
  switch (batching) {
    case Batching::rows: return 64;
    case Batching::items: return kPlainBatch;
    case Batching::tokens: return 4096;
    case Batching::steps: return 8;
  }
  return 0;
}

void require(bool holds, const char* message, const char* cause, const char* hint) {
  if (!holds) throw Error(ErrorCode::invalid_argument, message, cause, hint);
}

void check_options(const Work& work, const TuneOptions& options) {
  parse_providers(options.providers);  // These two throw for what is not valid.
  overridden({}, options.overrides);
  require(
      !options.budget || (options.budget->count() > 0 && *options.budget <= std::chrono::hours(24)),
      "the budget is out of range", "it must be over 0 and at most 24 hours",
      "for example `--budget 60s`");
  require(work.inputs.kinds().size() + (options.shapes.empty() ? 0 : 1) <= 1,
          "there is more than one kind of input",
          "texts, pictures, audio, tensors and `--shapes` exclude each other",
          "pass just one of them");
  const Gate& gate = options.gate;
  bool finite = std::isfinite(gate.max_relative_error + gate.min_invariance);
  for (const auto& [name, limit] : gate.output_errors) finite &= std::isfinite(limit);
  for (const auto& [name, limit] : gate.output_cosines) finite &= std::isfinite(limit);
  for (const auto& limit : {gate.min_cosine, gate.min_mean_cosine, gate.min_spearman, gate.min_top1,
                            gate.min_same_boxes, gate.max_word_error, gate.max_accuracy_loss}) {
    finite &= std::isfinite(limit.value_or(0));
  }
  require(finite, "the gate's limits are not valid", "a plan cannot record NaN or Inf",
          "use a large number to lift a limit");
  require(options.overrides.threads != 0, "cannot tune for 0 threads",
          "a plan has a definite number", "pass `--threads` 1 or more");
}

void check_named_outputs(const Task& task, const Gate& gate) {
  const bool has_graph_outputs = task.spec().batching == Batching::rows;
  require(has_graph_outputs || gate.output_cosines.empty(), "the gate names an output",
          "this task has one answer for each input", "give the limit without a name");
  for (const auto& limits : {gate.output_errors, gate.output_cosines}) {
    for (const auto& [name, limit] : limits) {
      if (has_graph_outputs) {
        require_output(task.model().info(), name);
      } else if (const auto names = task.answer_names(); std::ranges::count(names, name) == 0) {
        throw Error(ErrorCode::invalid_argument, "the gate names an unknown output",
                    "this task has " + quoted_list(names), "give the limit without a name");
      }
    }
  }
}

/// The class of each input, if the gate limits the accuracy loss.
std::vector<std::size_t> true_classes_for(const Task& task, const RealInputs& given,
                                          const TuneOptions& options) {
  const std::optional<double> limit = options.gate.max_accuracy_loss;
  if (!limit) return {};
  require(*limit >= 0 && *limit <= 1, "`--max-accuracy-loss` is out of range",
          "it is a share, from 0 to 1", "for example 0.01, which is 1%");
  require(options.accuracy != Accuracy::exact,
          "`--max-accuracy-loss` has no use with `--accuracy exact`",
          "it limits lower precisions, and `exact` tries none", "leave out one of the two");
  require(!options.measure, "`max_accuracy_loss` has no use with a measure of your own",
          "that measure takes the place of all limits", "leave out one of the two");
  const Classes* classes = task.classes();
  if (classes == nullptr) {
    throw Error(ErrorCode::invalid_argument, "`--max-accuracy-loss` is for classifiers",
                fmt::format("the task here is `{}`", task.spec().name),
                "leave the flag out, or pass a classifier with labelled pictures or texts");
  }
  require_one_class_each(*classes);
  require(!given.kinds().empty() || given.true_labels.empty(), "there are labels but no inputs",
          "generated inputs have no right class", "pass the texts or images that they are for");
  return classes_named(*classes, given.true_labels);
}

std::string describe_real(const Task& task, const RealInputs& given, std::size_t count,
                          bool labelled) {
  std::string_view noun = task.spec().noun;
  if (!given.calls.empty()) noun = "call";
  if (!given.texts.empty()) noun = "text";
  if (given.images) noun = "image";
  if (given.clips) noun = "recording";
  return counted(static_cast<std::int64_t>(count),
                 fmt::format("{} {}", labelled ? "labelled" : "real", noun));
}

/// Whether to keep another decoded item, after `count` of them that take `bytes`.
bool has_room(std::size_t count, std::size_t bytes, std::size_t needed) {
  constexpr std::size_t kMostDecoded = 1024;
  constexpr std::size_t kMostDecodedBytes = std::size_t{512} << 20U;
  return count < needed || (count < kMostDecoded && bytes < kMostDecodedBytes);
}

/// Reads the user's items. Texts and calls are in memory already, so all are taken. Pictures and
/// clips are decoded, so reading stops once there are enough for the standards or memory is full.
void read_items(const RealInputs& given, std::span<const std::size_t> true_classes,
                TuningInputs& inputs) {
  const Task& task = *inputs.timed.task;
  const Batching batching = task.spec().batching;
  const bool decodes = given.images || given.clips;
  const bool keeps_all = !inputs.standards.empty();
  const std::size_t needed = items_of_use(batching, inputs.standards);

  std::size_t count = 0;
  std::size_t bytes = 0;
  std::size_t timed_bytes = 0;
  const auto wants_timed = [&] {
    return batching == Batching::tokens ||  // These are sampled afterwards.
           (count < timed_count(batching) && timed_bytes < kMostTimedBytes);
  };
  const auto wants_more = [&] {
    return !decodes || wants_timed() || (keeps_all && has_room(count, bytes, needed));
  };
  std::set<std::string> seen;
  const auto take = [&](const Item& item) {
    Item compact = keeps_all ? task.compact(item) : item;
    if (decodes && !seen.insert(digest_of(compact)).second) return;
    if (wants_timed()) timed_bytes += size_of(inputs.timed.items.emplace_back(item));
    if (keeps_all) bytes += size_of(inputs.real.emplace_back(std::move(compact)));
    ++count;
  };

  const ItemSource source = given.items(true_classes);
  std::size_t read = 0;
  const std::optional<Item> first = source();
  for (auto next = first; next; next = wants_more() ? source() : std::nullopt) {
    ++read;
    for (const Item& item : task.for_trials(std::move(*next), first.value())) {
      if (!wants_more()) break;
      take(item);
    }
  }
  inputs.description = describe_real(task, given, read, !true_classes.empty());
  if (count > 0) return;
  throw Error(ErrorCode::invalid_input, "there are no inputs", "none of them could be read",
              "pass some, or leave out `--inputs` to have them generated");
}

/// `shaped` is the call that `--shapes` asks for, if any.
void generate_items(const std::vector<Tensors>& shaped, std::size_t rows, TuningInputs& inputs) {
  const Task& task = *inputs.timed.task;
  std::vector<Item>& items = inputs.timed.items;
  std::string note;
  inputs.description = fmt::format("generated {}s", task.spec().noun);
  if (task.spec().batching == Batching::rows) {
    inputs.description = "generated tensors";
    items = shaped.empty() ? task.generate(rows) : std::vector<Item>{shaped[0]};
    const Tensors& call = std::get<Tensors>(items[0]);
    check_inputs(task.model().info(), call);
    std::vector<std::string> shapes;
    for (const auto& [name, tensor] : call) {
      shapes.push_back(fmt::format("`{}` {}", name, to_string(tensor.shape())));
    }
    note = fmt::format("random ones were used ({}); `--shapes` or `--inputs` changes that",
                       shapes.empty() ? "none" : fmt::to_string(fmt::join(shapes, ", ")));
  } else if (task.spec().batching == Batching::tokens) {
    items = task.generate(16 * kPlainBatch);
    note = "sentences of random words were used; pass `--inputs` to tune on your own lengths";
  } else {
    items = task.generate(timed_count(task.spec().batching));
    note = fmt::format("generated {}s were used; `--inputs` lets lower precisions be tried",
                       task.spec().noun);
  }
  inputs.notes.push_back(fmt::format("No inputs were given, so {}.", note));
}

/// Samples random blocks of kPlainBatch consecutive texts. Neighbours stay together, because they
/// decide how much plain ONNX Runtime pads.
std::vector<Item> sample_blocks(std::vector<Item> items) {
  std::vector<std::size_t> blocks((items.size() + kPlainBatch - 1) / kPlainBatch);
  std::iota(blocks.begin(), blocks.end(), 0);
  // A last block that is short stays last, so that it shifts no other.
  std::shuffle(blocks.begin(), blocks.end() - 1, std::mt19937());
  std::vector<Item> sample;
  for (const std::size_t block : blocks) {
    if (sample.size() >= timed_count(Batching::tokens)) break;
    const std::size_t end = std::min((block + 1) * kPlainBatch, items.size());
    for (std::size_t i = block * kPlainBatch; i < end; ++i) sample.push_back(std::move(items[i]));
  }
  return sample;
}

/// The longest item of a typical block; the shortest, the longest and the median item; then others
/// from all over.
std::vector<Item> of_all_lengths(const std::vector<Item>& items) {
  constexpr std::size_t kMostChecked = 32;
  const auto length = [&](std::size_t i) { return size_of(items[i]); };
  std::vector<std::size_t> order(items.size());
  std::iota(order.begin(), order.end(), 0);
  std::vector<std::size_t> widest;
  for (std::size_t first = 0; first < order.size(); first += kPlainBatch) {
    const auto block = std::span(order).subspan(first, std::min(kPlainBatch, order.size() - first));
    widest.push_back(std::ranges::max(block, {}, length));
  }
  std::ranges::stable_sort(widest, {}, length);
  std::ranges::stable_sort(order, {}, length);
  std::vector<std::size_t> picked{widest[widest.size() / 2], order.front(), order.back(),
                                  order[order.size() / 2]};
  std::ranges::shuffle(order, std::mt19937());
  for (const std::size_t i : order) {
    if (picked.size() < kMostChecked && std::ranges::count(picked, i) == 0) picked.push_back(i);
  }
  std::vector<Item> checked(picked.size());
  std::ranges::transform(picked, checked.begin(), [&](std::size_t i) { return items[i]; });
  return checked;
}

}  // namespace

TuningInputs prepare_inputs(const Context& context, const Model& model, const Work& work,
                            const TuneOptions& options) {
  check_options(work, options);
  TuningInputs inputs{.generated = work.inputs.kinds().empty()};
  const Accuracy asked =
      options.accuracy.value_or(inputs.generated ? Accuracy::exact : Accuracy::close);
  const int rows =
      options.goal == Goal::latency ? std::max(1, options.overrides.batch.value_or(1)) : 32;
  RealInputs shaped;
  if (!options.shapes.empty()) {
    const Model fixed = with_fixed_dimensions(model, options.ranges);
    shaped.calls = {generate_inputs(fixed.info(), options.shapes, rows)};
  }

  TaskRequest request = work.request;
  request.inputs = (inputs.generated ? shaped : work.inputs).kinds();
  request.ranges = options.ranges;
  request.only_times = asked == Accuracy::exact;
  std::string passed_over;
  inputs.timed.task = open_task(context, model, request, &passed_over);
  const Task& task = *inputs.timed.task;
  check_named_outputs(task, options.gate);
  const std::vector<std::size_t> true_classes = true_classes_for(task, work.inputs, options);
  inputs.parts = parts_of(task);
  if (asked != Accuracy::exact) {
    inputs.standards =
        standards_for(task.limits(), asked, options.gate, options.measure != nullptr);
  }

  const bool by_length = task.spec().batching == Batching::tokens;
  if (inputs.generated) {
    generate_items(shaped.calls, rows, inputs);
  } else {
    read_items(work.inputs, true_classes, inputs);
    if (by_length) inputs.timed.items = sample_blocks(std::move(inputs.timed.items));
  }
  inputs.checked = by_length ? of_all_lengths(inputs.timed.items) : inputs.timed.items;
  if (!passed_over.empty()) inputs.notes.push_back(passed_over);
  return inputs;
}

}  // namespace ortune
