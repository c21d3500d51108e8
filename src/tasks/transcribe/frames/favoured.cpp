#include "tasks/transcribe/frames/favoured.h"

#include <algorithm>

#include "base/strings.h"

namespace ortune {
namespace {

/// Added to a logit for each byte of a favoured word that is then said, up to the limit.
constexpr float kBonusAByte = 1.5F;
constexpr float kMostBonus = 9;

}  // namespace

FavouredWords::FavouredWords(const Pieces& pieces, std::string_view prompt) : pieces_(&pieces) {
  std::string text(prompt);
  std::ranges::replace_if(text, [](char c) { return contains(",;\n\r\t", {&c, 1}); }, ' ');
  for (std::string word : split(text, ' ')) {
    word.erase(word.find_last_not_of(".?!:") + 1);
    if (!word.empty()) words_.push_back(" " + word);
  }
}

std::string FavouredWords::after(std::size_t token) const {
  const std::string& piece = pieces_->texts[token];
  return piece.starts_with(' ') ? piece : (word_.empty() ? " " : word_) + piece;
}

float FavouredWords::bonus(const std::string& word) const {
  const auto leads = [&](const std::string& each) { return each.starts_with(word); };
  if (std::ranges::none_of(words_, leads)) return 0;
  return std::min(kMostBonus, kBonusAByte * static_cast<float>(word.size() - 1));
}

std::size_t FavouredWords::choose(std::span<const float> logits, std::size_t best) {
  if (words_.empty()) return best;
  std::pair<float, std::size_t> chosen{logits[best], best};
  for (std::size_t token = 0; token < logits.size(); ++token) {
    if (logits[token] + kMostBonus <= logits[best] || pieces_->texts[token].empty()) continue;
    const float score = logits[token] + bonus(after(token));
    if (score > chosen.first) chosen = {score, token};
  }
  word_ = after(chosen.second);
  return chosen.second;
}

}  // namespace ortune
