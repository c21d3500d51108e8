#include <fmt/format.h>

#include <algorithm>

#include "tasks/classes.h"
#include "tasks/classify_text/options.h"
#include "tasks/list.h"
#include "tasks/text/declared.h"
#include "tasks/text/loaded_text.h"

namespace ortune {
namespace {

constexpr TextModelKind kTextClassifier{.noun = "text classifier", .logits = true};

class LoadedClassifyText final : public LoadedText {
 public:
  LoadedClassifyText(const Context& context, const TextTask& task, Classes classes, int top,
                     const LoadOptions& options)
      : LoadedText(context, task, options), classes_(std::move(classes)), top_(top) {
    classes_.labels.resize(encoder().dimensions());
    for (std::size_t index = 0; std::string& label : classes_.labels) {
      if (label.empty()) label = fmt::format("LABEL_{}", index);  // As transformers names it.
      ++index;
    }
    labels_ = classes_.labels;
  }

  [[nodiscard]] Call call(const OptionValues& options) override {
    TextCall with = text().call;
    const auto asked = options.as(TextClassifyTaskOptions{{.truncate = with.truncate}, top_});
    with.truncate = asked.truncate;
    const auto finish = [this, top = asked.top](const TextRow& row) {
      return classes_.rank(std::vector<double>(row.output.begin(), row.output.end()), top);
    };
    return text_call(with, finish, {});
  }

  [[nodiscard]] std::string describe() const override {
    return dump_json(
        {{"labels", labels_}, {"max_tokens", max_tokens()}, {"multi_label", classes_.multi_label}});
  }

 private:
  Classes classes_;  ///< With a label for each class.
  int top_;
};

struct ClassifyTextTask final : TextTask {
  using TextTask::TextTask;

  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const override {
    return head.measure(reference, actual);
  }

  [[nodiscard]] const Classes* classes() const override { return &head; }

  /// A regression has no labels that could show lower precision to be right.
  [[nodiscard]] std::span<const Limit> limits() const override {
    return head.regression ? std::span<const Limit>() : Task::limits();
  }

  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override {
    return std::make_shared<LoadedClassifyText>(context, *this, head, top, options);
  }

  Classes head;
  int top = 0;
};

TaskFit fits_classify_text(const Model& model, const OptionValues& /*options*/) {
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
  const auto options = request.options.as<TextClassifyTaskOptions>();
  const TextGraph graph(model, kTextClassifier);
  const Declared declared = read_transformers_files(model);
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
  auto task = std::make_shared<ClassifyTextTask>(classify_text_task(), model, request,
                                                 std::move(text), "logits");
  task->head = std::move(classes);
  task->head.extra = 1;
  task->top = options.top;
  return task;
}

}  // namespace

const TaskSpec& classify_text_task() {
  static const TaskSpec spec{.name = "classify_text",
                             .command = "classify",
                             .class_name = "TextClassifier",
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

}  // namespace ortune
