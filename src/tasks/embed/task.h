#pragma once

#include "tasks/embed/embed_spec.h"
#include "tasks/text/loaded_text.h"

namespace ortune {

const TaskSpec& embed_task();

class EmbedTask final : public TextTask {
 public:
  EmbedTask(Model model, TaskRequest request, EmbedSpec spec);

  [[nodiscard]] const Prompts& prompts() const { return prompts_; }
  [[nodiscard]] std::vector<std::string> answer_names() const override { return {kAnswer}; }
  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override;

  static constexpr const char* kAnswer = "embedding";

 private:
  Prompts prompts_;
};

}  // namespace ortune
