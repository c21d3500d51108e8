#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "media/tokenizer/token_model.h"

namespace ortune {

/// SentencePiece's model: the split whose pieces' scores have the highest sum.
class Unigram final : public TokenModel {
 public:
  explicit Unigram(TokenizerFile& file);
  void encode(std::string_view word, TokenIds& ids) const override;

 private:
  /// The last piece of the best split that ends at some byte.
  struct Step {
    double score = 0;
    std::size_t length = 0;  ///< 0 until there is a split.
    std::int32_t id = 0;
  };
  /// A substring of a word that may be in the vocabulary.
  struct Candidate {
    std::size_t start;
    std::size_t length;
    bool single;           ///< A single character, which is unknown if not in the vocabulary.
    std::int32_t id = -1;  ///< Negative if it is not in the vocabulary.
  };
  using Candidates = std::vector<Candidate>;

  static std::size_t opening_of(std::string_view text);
  /// Lists the next candidates from `start` on, and returns where to continue. They are looked up
  /// in batches, so that the waits for memory overlap.
  std::size_t gather(std::string_view word, std::size_t start, Candidates& batch) const;
  [[nodiscard]] std::vector<Step> best_steps(std::string_view word) const;
  void append_unknown(std::string_view run, TokenIds& ids) const;

  Table<double> scores_;
  /// The length of the longest piece for each hash of a two-character prefix. It prunes the search
  /// almost as well as a trie, and is much faster to build.
  Table<std::uint16_t> reach_;
  double unknown_score_ = 0;
  std::int32_t unknown_ = -1;  ///< Negative if there is none.
  bool byte_fallback_ = false;
};

}  // namespace ortune
