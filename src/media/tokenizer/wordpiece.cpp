#include <algorithm>

#include "media/tokenizer/token_model.h"
#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

/// Greedy longest-match tokenisation. If any part of a word has no match, the word is one unknown.
class WordPiece final : public TokenModel {
 public:
  explicit WordPiece(const TokenizerFile& file) : TokenModel(file.vocabulary) {
    const Json& config = file.config.at("model");
    prefix_ = config.at("continuing_subword_prefix");
    longest_word_ = read_id(config.at("max_input_chars_per_word"));
    if (vocabulary().longest() > kLongestPiece && std::cmp_greater(longest_word_, kLongestPiece)) {
      refuse_part("model", fmt::format("WordPiece with a piece of over {} bytes", kLongestPiece));
    }
    const std::string unknown = config.at("unk_token");
    const auto id = vocabulary().find(unknown);
    if (!id) reject_tokenizer(fmt::format("`vocab` lacks the `unk_token`, `{:.40}`", unknown));
    unknown_ = *id;
  }

  void encode(std::string_view word, TokenIds& ids) const override {
    const std::size_t before = ids.size();
    bool known = std::ranges::count_if(word, starts_character) <= longest_word_;
    for (std::string_view prefix; known && !word.empty(); prefix = prefix_) {
      const std::size_t length = take_piece(prefix, word, ids);
      word.remove_prefix(length);
      known = length > 0;
    }
    if (known) return;
    ids.resize(before);
    ids.push_back(unknown_);
  }

 private:
  /// Appends the longest piece that starts `rest`, and returns its length there; 0 if none does.
  std::size_t take_piece(std::string_view prefix, std::string_view rest, TokenIds& ids) const {
    std::string piece(prefix);
    piece += rest.substr(0, vocabulary().longest());
    for (std::size_t length = piece.size() - prefix.size(); length > 0; --length) {
      if (length < rest.size() && !starts_character(rest[length])) continue;
      if (const auto id = vocabulary().find({piece.data(), prefix.size() + length})) {
        ids.push_back(*id);
        return length;
      }
    }
    return 0;
  }

  std::string prefix_;
  std::int32_t longest_word_ = 0;
  std::int32_t unknown_ = 0;
};

}  // namespace

std::shared_ptr<const TokenModel> make_wordpiece(const TokenizerFile& file) {
  return std::make_shared<WordPiece>(file);
}

}  // namespace ortune
