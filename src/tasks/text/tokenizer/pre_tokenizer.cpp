#include "tasks/text/tokenizer/pre_tokenizer.h"

#include "tasks/text/tokenizer/unicode.h"
#include "tasks/text/tokenizer/unsupported.h"

namespace ortune {

PreTokenizer::PreTokenizer(const Json& config) {
  const std::string type = optional_member<std::string>(config, "type").value_or("null");
  if (type == "BertPreTokenizer") {
    kind_of_ = [](char32_t c) { return unicode::is_punctuation(c) ? Kind::alone : Kind::word; };
  } else if (type == "Whitespace") {
    kind_of_ = [](char32_t c) { return unicode::is_word(c) ? Kind::word : Kind::symbol; };
  } else if (type == "WhitespaceSplit") {
    kind_of_ = [](char32_t) { return Kind::word; };
  } else {
    refuse_part("pre-tokenizer", type);
  }
}

std::vector<std::u32string_view> PreTokenizer::split(std::u32string_view text) const {
  std::vector<std::u32string_view> words;
  Kind current = Kind::space;
  std::size_t start = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    const Kind kind =
        i == text.size() || unicode::is_space(text[i]) ? Kind::space : kind_of_(text[i]);
    if (kind == current && kind != Kind::alone) continue;
    if (current != Kind::space) words.push_back(text.substr(start, i - start));
    current = kind;
    start = i;
  }
  return words;
}

}  // namespace ortune
