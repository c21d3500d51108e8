#include "tasks/text/tokenizer/normalizer.h"

#include <algorithm>
#include <map>

#include "tasks/text/tokenizer/unicode.h"
#include "tasks/text/tokenizer/unsupported.h"

namespace ortune {
namespace {

void clean(std::u32string& text) {
  std::erase_if(text, unicode::is_control);
  std::ranges::replace_if(text, unicode::is_space, U' ');
}

void space_out_ideographs(std::u32string& text) {
  std::u32string spaced;
  spaced.reserve(text.size());
  for (const char32_t c : text) {
    if (unicode::is_ideograph(c)) {
      spaced += {U' ', c, U' '};
    } else {
      spaced += c;
    }
  }
  text = std::move(spaced);
}

void strip_accents(std::u32string& text) {
  unicode::normalize(text, unicode::Form::nfd);
  std::erase_if(text, unicode::is_accent);
}

}  // namespace

Normalizer::Normalizer(const Json& config) {
  if (!config.is_null()) add(config);
}

void Normalizer::apply(std::u32string& text) const {
  for (const auto& step : steps_) step(text);
}

void Normalizer::add(const Json& config) {
  const std::map<std::string, unicode::Form> forms{{"NFC", unicode::Form::nfc},
                                                   {"NFD", unicode::Form::nfd},
                                                   {"NFKC", unicode::Form::nfkc},
                                                   {"NFKD", unicode::Form::nfkd}};
  const std::string type = config.at("type");
  if (type == "BertNormalizer") {
    add_bert(config);
  } else if (type == "Sequence") {
    for (const Json& step : config.at("normalizers")) add(step);
  } else if (type == "Lowercase") {
    steps_.emplace_back(unicode::lowercase);
  } else if (type == "StripAccents") {
    steps_.emplace_back([](std::u32string& text) { std::erase_if(text, unicode::is_mark); });
  } else if (forms.contains(type)) {
    steps_.emplace_back(
        [form = forms.at(type)](std::u32string& text) { unicode::normalize(text, form); });
  } else {
    refuse_part("normalizer", type);
  }
}

void Normalizer::add_bert(const Json& config) {
  const bool lowercase = config.at("lowercase");
  if (config.at("clean_text")) steps_.emplace_back(clean);
  if (config.at("handle_chinese_chars")) steps_.emplace_back(space_out_ideographs);
  if (optional_member<bool>(config, "strip_accents").value_or(lowercase)) {
    steps_.emplace_back(strip_accents);
  }
  if (lowercase) steps_.emplace_back(unicode::lowercase);
}

}  // namespace ortune
