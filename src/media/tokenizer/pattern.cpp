#include "media/tokenizer/pattern.h"

#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {

Pattern::Pattern(const Json& config) {
  if (config.contains("Regex")) {
    regex_.emplace(read_text(config.at("Regex")));
    return;
  }
  literal_ = read_text(config.at("String"));
  if (literal_.empty()) regex_.emplace(literal_);
}

std::vector<Match> Pattern::find_all(std::u32string_view text) const {
  if (regex_) return regex_->find_all(text);
  std::vector<Match> matches;
  for (std::size_t start = text.find(literal_); start != std::u32string_view::npos;
       start = text.find(literal_, start + literal_.size())) {
    matches.push_back({.start = start, .end = start + literal_.size()});
  }
  return matches;
}

bool Pattern::replace(std::u32string& text, std::u32string_view content) const {
  std::u32string result;
  std::size_t done = 0;
  bool keeps_start = true;
  for (const Match& match : find_all(text)) {
    if (match.start == 0 && match.end > (content.empty() ? 0U : 1U)) keeps_start = false;
    result.append(text, done, match.start - done).append(content);
    check_growth(text.size(), result.size());
    done = match.end;
  }
  text.replace(0, done, result);
  return keeps_start;
}

}  // namespace ortune
