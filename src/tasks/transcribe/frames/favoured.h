#pragma once

#include "tasks/transcribe/frames/pieces.h"

namespace ortune {

/// Steers one utterance's tokens towards the words of a prompt. It only chooses between tokens, and
/// never makes the model say something where it would say nothing.
class FavouredWords {
 public:
  FavouredWords(const Pieces& pieces, std::string_view prompt);

  /// `best` is the model's own choice, which is not the blank.
  std::size_t choose(std::span<const float> logits, std::size_t best);

 private:
  [[nodiscard]] std::string after(std::size_t token) const;
  [[nodiscard]] float bonus(const std::string& word) const;

  const Pieces* pieces_;
  std::vector<std::string> words_;  ///< Each with a space before it.
  std::string word_;                ///< The one that is being said, likewise.
};

}  // namespace ortune
