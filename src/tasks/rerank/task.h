#pragma once

#include "tasks/rerank/options.h"
#include "tasks/text/activation.h"
#include "tasks/text/loaded_text.h"

namespace ortune {

const TaskSpec& rerank_task();

class RerankTask final : public TextTask {
 public:
  static std::shared_ptr<const RerankTask> open(const Model& model, const TaskRequest& request,
                                                RerankTaskOptions options);
  using TextTask::TextTask;

  [[nodiscard]] std::vector<std::string> answer_names() const override { return {kAnswer}; }
  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override;

  static constexpr const char* kAnswer = "score";

  /// Makes a score of the logit. Unset if the graph ends in the sigmoid itself.
  std::optional<Activation> activation;
};

class LoadedRerank : public LoadedText {
 public:
  LoadedRerank(const Context& context, const RerankTask& task, const LoadOptions& options);

  [[nodiscard]] Call call(const OptionValues& options) override;
  [[nodiscard]] std::string describe() const override;
  [[nodiscard]] Call call_with(const TextCall& with);

 private:
  const std::optional<Activation>& activation_;
};

}  // namespace ortune
