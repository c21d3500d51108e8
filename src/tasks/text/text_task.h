#pragma once

#include <span>
#include <vector>

#include "tasks/task.h"
#include "tasks/text/text_spec.h"

namespace ortune {

/// A task whose graph takes token ids, and gives a vector of numbers for each text.
class TextTask : public Task {
 public:
  TextTask(const TaskSpec& spec, Model model, TaskRequest request, TextSpec text,
           const char* answer);

  [[nodiscard]] const TextSpec& text() const { return text_; }

  [[nodiscard]] GraphUse use() const override;
  [[nodiscard]] std::vector<std::string> answer_names() const override { return {answer_}; }
  [[nodiscard]] std::vector<Item> generate(std::size_t count) const override;
  [[nodiscard]] std::vector<Item> for_trials(Item item, const Item& first) const override;
  [[nodiscard]] Tensors feed(const Model& module, std::span<const Item> items) const override;
  [[nodiscard]] std::vector<PlacedToken> tokenize(std::string_view text,
                                                  bool special) const override {
    return text_.tokenizer.place(text, special ? SpecialTokens::keep : SpecialTokens::skip);
  }
  [[nodiscard]] std::string decode(std::span<const std::int32_t> ids, bool special) const override {
    return text_.tokenizer.decode(ids, special ? SpecialTokens::keep : SpecialTokens::skip);
  }

 private:
  TextSpec text_;
  const char* answer_;
};

/// Whether the model has a tokenizer.
bool takes_text(const Model& model);

/// How many logits the graph gives for each text; 0 if that is not what it gives.
std::size_t logits_per_text(const Model& model);

}  // namespace ortune
