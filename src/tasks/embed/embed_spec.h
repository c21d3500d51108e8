#pragma once

#include "tasks/text/prompts.h"
#include "tasks/text/text_spec.h"

namespace ortune {

inline constexpr TextModelKind kEmbeddingModel{.noun = "text embedding model"};

/// What an embedding model's files and the caller's options come to.
struct EmbedSpec {
  /// Settles what `options` leave open from the model's files. Throws if those leave it open too,
  /// unless `only_times` allows a guess.
  static EmbedSpec of(const Context& context, const Model& model, EmbedOptions options,
                      bool only_times);
  /// Adds what all kinds of vector have to a `spec` whose pooling is settled.
  static EmbedSpec around(TextSpec spec, const Model& model, const Declared& declared,
                          const EmbedOptions& options);

  TextSpec text;
  Prompts prompts;
};

/// The numbers in a vector of the graph, after any layers; 0 if the graph does not say.
std::size_t declared_width(const Model& model, const TextSpec& spec);

/// `call`, with `prompt` in front of each text.
TextCall with_prompt(const TextSpec& text, TextCall call, const std::string& prompt);

}  // namespace ortune
