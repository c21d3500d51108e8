#include "media/tokenizer/wordpiece.h"

#include <algorithm>

#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {

WordPiece::WordPiece(const TokenizerFile& file) : TokenModel(file.vocabulary) {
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

std::size_t WordPiece::take_piece(std::string_view prefix, std::string_view rest,
                                  TokenIds& ids) const {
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

void WordPiece::encode(std::string_view word, TokenIds& ids) const {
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

}  // namespace ortune
