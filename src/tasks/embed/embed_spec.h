#pragma once

#include "tasks/text/prompts.h"
#include "tasks/text/text_spec.h"

namespace ortune {

/// What an embedding model's files and the caller's options come to.
struct EmbedSpec {
  /// Settles what `options` leave open from the model's files. Throws if those leave it open too,
  /// unless `only_times` allows a guess.
  static EmbedSpec of(const Context& context, const Model& model, EmbedOptions options,
                      bool only_times);

  TextSpec text;
  Prompts prompts;
};

/// `call`, with `prompt` in front of each text.
TextCall with_prompt(const TextSpec& text, TextCall call, const std::string& prompt);

}  // namespace ortune
