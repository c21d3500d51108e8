#pragma once

#include "tasks/classes.h"
#include "tasks/classify_text/options.h"
#include "tasks/text/loaded_text.h"

namespace ortune {

const TaskSpec& classify_text_task();

class ClassifyTextTask final : public TextTask {
 public:
  static std::shared_ptr<const ClassifyTextTask> open(const Model& model,
                                                      const TaskRequest& request,
                                                      TextClassifyTaskOptions options);
  using TextTask::TextTask;

  [[nodiscard]] std::vector<std::string> answer_names() const override { return {kAnswer}; }
  [[nodiscard]] Measured measure(const Results& reference, const Results& actual) const override;
  [[nodiscard]] std::span<const Limit> limits() const override;
  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override;

  static constexpr const char* kAnswer = "logits";

  Classes classes;
  int top = 0;
};

class LoadedClassifyText : public LoadedText {
 public:
  LoadedClassifyText(const Context& context, const ClassifyTextTask& task,
                     const LoadOptions& options);

  [[nodiscard]] Call call(const OptionValues& options) override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] Call call_with(const TextCall& with, std::size_t top);
  [[nodiscard]] const Classes& classes() const { return classes_; }

 private:
  Classes classes_;  ///< With a label for each class.
  int top_;
};

}  // namespace ortune
