#pragma once

// The vocabulary of a model that gives tokens frame by frame, and the words that they make.

#include "models/model_files.h"
#include "tasks/transcribe/speech_model.h"

namespace ortune {

/// A token, and the encoder's frames in which it was said.
struct Emission {
  std::size_t token = 0;
  std::size_t frame = 0;
  std::size_t end_frame = 0;
  double probability = 0;
};

/// What decoding found in one utterance.
struct Emissions {
  std::vector<Emission> tokens;
  std::vector<float> logits;  ///< As in Heard.
  bool cut_off = false;
};

struct Pieces {
  /// From `tokens.txt` or `vocab.txt`, each line of which has a token and its number.
  static Pieces from_list(const ModelFiles& files);
  /// From `vocab.json`, and the tokenizer's settings.
  static Pieces from_transformers(const ModelFiles& files);

  [[nodiscard]] std::vector<Word> words_of(std::span<const Emission> tokens,
                                           double frame_seconds) const;

  /// With a space where a word starts. Those that are no text are empty.
  std::vector<std::string> texts;
  std::size_t blank = 0;
  bool has_spaces = false;  ///< Otherwise each token counts as a word.
  std::string digest;
};

/// The index of the highest logit. Throws if that is not finite.
std::size_t best_of(std::span<const float> logits);
double probability_of(std::span<const float> logits, std::size_t token);

}  // namespace ortune
