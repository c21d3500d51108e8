#include "media/tokenizer/added_tokens.h"

#include <algorithm>
#include <utility>

#include "media/tokenizer/unicode.h"

namespace ortune {
namespace {

std::uint64_t edge_of(std::size_t node, char32_t c) { return (std::uint64_t{node} << 32U) | c; }

bool touches_word(std::u32string_view text, std::size_t start, std::size_t end) {
  return (start > 0 && unicode::is_word(text[start - 1])) ||
         (end < text.size() && unicode::is_word(text[end]));
}

}  // namespace

void AddedTokens::add(std::u32string_view content, const Token& token) {
  if (content.empty()) return;
  longest_ = std::max(longest_, content.size());
  std::size_t node = 0;
  for (const char32_t c : content) {
    node = edges_.try_emplace(edge_of(node, c), edges_.size() + 1).first->second;
  }
  tokens_.try_emplace(node, token);
}

AddedTokens::Found AddedTokens::longest_at(std::u32string_view text) const {
  Found found;
  std::size_t node = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const auto edge = edges_.find(edge_of(node, text[i]));
    if (edge == edges_.end()) break;
    node = edge->second;
    if (const auto token = tokens_.find(node); token != tokens_.end()) {
      found = {.token = &token->second, .length = i + 1};
    }
  }
  return found;
}

std::vector<AddedTokens::Piece> AddedTokens::split(std::u32string_view text) const {
  std::vector<Piece> pieces;
  std::size_t plain = 0;
  for (std::size_t i = 0; i < text.size() && longest_ > 0;) {
    const auto [token, length] = longest_at(text.substr(i));
    std::size_t start = std::exchange(i, i + std::max<std::size_t>(length, 1));
    if (token == nullptr || (token->single_word && touches_word(text, start, i))) continue;
    while (token->strips_left && start > plain && unicode::is_space(text[start - 1])) --start;
    if (start > plain) pieces.push_back({.text = text.substr(plain, start - plain)});
    pieces.push_back({.id = token->id});
    plain = token->strips_right ? std::max(plain, i) : i;
    while (token->strips_right && plain < text.size() && unicode::is_space(text[plain])) ++plain;
  }
  if (plain < text.size()) pieces.push_back({.text = text.substr(plain)});
  return pieces;
}

}  // namespace ortune
