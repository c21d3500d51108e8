#include "tasks/text/tokenizer/wordpiece.h"

#include <algorithm>

#include "base/utf8.h"
#include "tasks/text/tokenizer/unsupported.h"

namespace ortune {
namespace {

/// Older files leave the type out.
std::string type_of(const Json& config) {
  if (const auto type = optional_member<std::string>(config, "type")) return *type;
  if (config.contains("merges")) return "BPE";
  return config.at("vocab").is_array() ? "Unigram" : "WordPiece";
}

}  // namespace

WordPiece::WordPiece(const Json& config) {
  if (const std::string type = type_of(config); type != "WordPiece") refuse_part("model", type);
  const Json& vocabulary = config.at("vocab");
  const std::u32string prefix =
      decode_utf8(config.at("continuing_subword_prefix").get<std::string>());
  longest_word_ = config.at("max_input_chars_per_word");
  unknown_ = vocabulary.at(config.at("unk_token").get<std::string>());
  starts_.reserve(vocabulary.size());
  for (const auto& [text, id] : vocabulary.items()) {
    std::u32string piece = decode_utf8(text);
    longest_piece_ = std::max(longest_piece_, piece.size());
    if (piece.starts_with(prefix)) continuations_.emplace(piece.substr(prefix.size()), id);
    starts_.emplace(std::move(piece), id);
  }
}

void WordPiece::encode(std::u32string_view word, TokenIds& ids) const {
  const std::size_t before = ids.size();
  bool known = word.size() <= longest_word_;
  for (const Table* table = &starts_; known && !word.empty(); table = &continuations_) {
    known = false;
    for (std::size_t length = std::min(word.size(), longest_piece_); length > 0; --length) {
      const auto found = table->find(word.substr(0, length));
      if (found == table->end()) continue;
      ids.push_back(found->second);
      word.remove_prefix(length);
      known = true;
      break;
    }
  }
  if (known) return;
  ids.resize(before);
  ids.push_back(unknown_);
}

std::vector<std::string> WordPiece::plain_words() const {
  std::vector<std::string> words;
  for (const auto& [piece, id] : starts_) {
    if (std::ranges::all_of(piece, [](char32_t c) { return c >= U'a' && c <= U'z'; })) {
      words.push_back(encode_utf8(piece));
    }
  }
  std::ranges::sort(words);
  return words;
}

}  // namespace ortune
