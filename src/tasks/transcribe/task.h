#pragma once

#include "tasks/task.h"
#include "tasks/transcribe/speech_spec.h"

namespace ortune {

const TaskSpec& transcribe_task();

/// For `spec.modules.encoder`. `spec` must outlive it.
GraphUse speech_use(const SpeechSpec& spec);

class TranscribeTask final : public Task {
 public:
  TranscribeTask(TaskRequest request, SpeechSpec speech);

  [[nodiscard]] const SpeechSpec& speech() const { return speech_; }

  [[nodiscard]] std::vector<Module> modules() const override;
  [[nodiscard]] GraphUse use() const override { return speech_use(speech_); }
  [[nodiscard]] std::vector<std::string> answer_names() const override {
    return {"text", "logits"};
  }
  [[nodiscard]] std::vector<Item> generate(std::size_t count) const override;
  [[nodiscard]] std::vector<Item> for_trials(Item item, const Item& first) const override;
  [[nodiscard]] Tensors feed(const Model& module, std::span<const Item> items) const override;
  [[nodiscard]] std::shared_ptr<LoadedTask> load(const Context& context,
                                                 const LoadOptions& options) const override;

 private:
  SpeechSpec speech_;
};

}  // namespace ortune
