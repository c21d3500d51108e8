#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "tasks/text/text_spec.h"

namespace ortune {

struct Detection {
  std::optional<TextSpec> spec;  ///< Unset for a model that is run on tensors.
  std::string why_not_text;      ///< For a model with a tokenizer that fits no text task.
};

/// What a caller has given, which rules some tasks out.
struct TaskHints {
  std::string task;  ///< `embed`, `rerank` or `tensors`; empty to go by the model's files.
  EmbedOptions embed;
  bool texts = false;
  bool tensors = false;
  bool query = false;
};

/// Throws if the task that is named, or that the inputs call for, does not fit the model.
Detection detect_task(const Context& context, const Model& model, const TaskHints& hints);

}  // namespace ortune
