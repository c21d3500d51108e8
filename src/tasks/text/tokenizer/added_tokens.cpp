#include "tasks/text/tokenizer/added_tokens.h"

#include <algorithm>
#include <utility>

#include "tasks/text/tokenizer/unicode.h"

namespace ortune {

void AddedTokens::add(std::u32string content, std::int32_t id, bool single_word) {
  if (content.empty()) return;
  longest_ = std::max(longest_, content.size());
  auto& tokens = by_first_[content[0]];
  tokens.push_back({.content = std::move(content), .id = id, .single_word = single_word});
}

const AddedTokens::Token* AddedTokens::longest_at(std::u32string_view text) const {
  const auto tokens = by_first_.find(text[0]);
  if (tokens == by_first_.end()) return nullptr;
  const Token* best = nullptr;
  for (const Token& token : tokens->second) {
    const bool longer = best == nullptr || token.content.size() > best->content.size();
    if (longer && text.starts_with(token.content)) best = &token;
  }
  return best;
}

std::vector<AddedTokens::Piece> AddedTokens::split(std::u32string_view text) const {
  std::vector<Piece> pieces;
  std::size_t plain = 0;
  for (std::size_t i = 0; i < text.size() && longest_ > 0;) {
    const Token* token = longest_at(text.substr(i));
    const std::size_t start = std::exchange(i, i + (token != nullptr ? token->content.size() : 1));
    if (token == nullptr) continue;
    const bool inside_word = (start > 0 && unicode::is_word(text[start - 1])) ||
                             (i < text.size() && unicode::is_word(text[i]));
    if (token->single_word && inside_word) continue;
    if (start > plain) pieces.push_back({.text = text.substr(plain, start - plain)});
    pieces.push_back({.text = token->content, .id = token->id});
    plain = i;
  }
  if (plain < text.size()) pieces.push_back({.text = text.substr(plain)});
  return pieces;
}

}  // namespace ortune
