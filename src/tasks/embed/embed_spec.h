#pragma once

#include "tasks/text/prompts.h"
#include "tasks/text/text_spec.h"

namespace ortune {

/// What an embedding model's files and the caller's options come to.
struct EmbedSpec {
  /// Settles what `options` leave open from the model's files. Throws if those leave it open too.
  static EmbedSpec of(const Model& model, const EmbedOptions& options);

  TextSpec text;
  Prompts prompts;
};

/// `call`, with `prompt` in front of each text.
TextCall with_prompt(const TextSpec& text, TextCall call, const std::string& prompt);

/// For work that is only timed: `options`, with a guess where the model's files say nothing.
EmbedOptions with_assumptions(const Context& context, const Model& model, EmbedOptions options);

}  // namespace ortune
