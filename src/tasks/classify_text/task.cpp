#include "tasks/classify_text/task.h"

#include <fmt/format.h>

#include <algorithm>

#include "tasks/text/declared.h"

namespace ortune {
namespace {

constexpr TextModelKind kTextClassifier{.noun = "text classifier", .logits = true};

struct ClassesRow final : TextRow {
  Result finish() override {
    const std::vector<float>& logits = checked_output();
    return classes->rank(std::vector<double>(logits.begin(), logits.end()), top);
  }

  Tensors answer() override { return {{ClassifyTextTask::kAnswer, logits_for_gate()}}; }

  const Classes* classes = nullptr;
  std::size_t top = 0;
};

TaskFit fits_classify_text(const Model& model) {
  const std::size_t logits = takes_text(model) ? logits_per_text(model) : 0;
  if (logits == 0) return TaskFit::none;
  // One logit is most often a cross-encoder's, and hidden states are for embedding.
  const bool has_states = std::ranges::any_of(model.info().outputs, [](const ValueInfo& output) {
    return output.shape && output.shape->size() == 3;
  });
  return logits > 1 && !has_states ? TaskFit::specific : TaskFit::likely;
}

std::shared_ptr<const Task> open_classify_text(const Context& /*context*/, const Model& model,
                                               const TaskRequest& request) {
  return ClassifyTextTask::open(model, request, request.options.as<TextClassifyTaskOptions>());
}

}  // namespace

const TaskSpec& classify_text_task() {
  static const TaskSpec spec{.name = "classify_text",
                             .command = "classify",
                             .noun = "text",
                             .inputs = {InputKind::text},
                             .result = ResultKind::classes,
                             .batching = Batching::tokens,
                             .options = &schema_of<TextClassifyTaskOptions>(),
                             .limits = {kSameLabels},
                             .fits = fits_classify_text,
                             .open = open_classify_text};
  return spec;
}

std::shared_ptr<const ClassifyTextTask> ClassifyTextTask::open(const Model& model,
                                                               const TaskRequest& request,
                                                               TextClassifyTaskOptions options) {
  const TextGraph graph(model, kTextClassifier);
  const Declared declared = read_transformers_files(ModelAccess::files(model));
  if (request.only_times) {
    options.max_tokens = assumed_max_tokens(graph, declared, options.max_tokens);
  }
  Classes classes = Classes::of(model, graph.pooled_output, logits_per_text(model), options.labels);
  if (options.multi_label) {
    classes.multi_label = *options.multi_label;
    classes.regression = false;
  }
  TextSpec text = TextSpec::of(model, graph, declared,
                               {options.max_tokens, options.force_batching, options.truncate});
  // The gate compares the best label of a softmax, but every label of sigmoids.
  if (classes.multi_label) text.key_options["multi_label"] = "true";
  if (classes.regression) text.key_options["regression"] = "true";
  auto task =
      std::make_shared<ClassifyTextTask>(classify_text_task(), model, request, std::move(text));
  task->classes = std::move(classes);
  task->top = options.top;
  return task;
}

Measured ClassifyTextTask::measure(const Results& reference, const Results& actual) const {
  return classes.measure(reference, actual, 1);
}

// A regression has no labels that could show lower precision to be right.
std::span<const Limit> ClassifyTextTask::limits() const {
  return classes.regression ? std::span<const Limit>() : Task::limits();
}

std::shared_ptr<LoadedTask> ClassifyTextTask::load(const Context& context,
                                                   const LoadOptions& options) const {
  return std::make_shared<LoadedClassifyText>(context, *this, options);
}

LoadedClassifyText::LoadedClassifyText(const Context& context, const ClassifyTextTask& task,
                                       const LoadOptions& options)
    : LoadedText(context, task, options), classes_(task.classes), top_(task.top) {
  classes_.labels.resize(width());
  for (std::size_t index = 0; std::string& label : classes_.labels) {
    if (label.empty()) label = fmt::format("LABEL_{}", index);  // As transformers names it.
    ++index;
  }
}

Call LoadedClassifyText::call_with(const TextCall& with, std::size_t top) {
  Call made;
  made.prepare = [this, with, top](const Item& item, std::optional<std::size_t> index) {
    auto row = std::make_unique<ClassesRow>();
    row->classes = &classes_;
    row->top = top;
    prepare(*row, item, index, with);
    return row;
  };
  made.fingerprint = [this] { return fingerprint({}); };
  return made;
}

Call LoadedClassifyText::call(const OptionValues& options) {
  TextCall with = text().call;
  const auto asked = options.as(TextClassifyTaskOptions{{.truncate = with.truncate}, top_});
  with.truncate = asked.truncate;
  return call_with(with, static_cast<std::size_t>(asked.top));
}

std::string LoadedClassifyText::describe() const {
  Json members;
  members["labels"] = classes_.labels;
  members["max_tokens"] = max_tokens();
  members["multi_label"] = classes_.multi_label;
  return members.dump();
}

}  // namespace ortune
