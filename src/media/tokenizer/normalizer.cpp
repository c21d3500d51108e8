#include "media/tokenizer/normalizer.h"

#include <algorithm>
#include <map>

#include "media/tokenizer/byte_level.h"
#include "media/tokenizer/charsmap.h"
#include "media/tokenizer/pattern.h"
#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unicode.h"
#include "media/tokenizer/unsupported.h"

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

bool is_nmt_control(char32_t c) {
  return (c >= 0x01 && c <= 0x08) || c == 0x0B || (c >= 0x0E && c <= 0x1F) || c == 0x7F ||
         c == 0x8F || c == 0x9F;
}

void clean_for_nmt(std::u32string& text) {
  constexpr std::u32string_view kSpaces =
      U"\t\n\f\r\x1680\x200B\x200C\x200D\x200E\x200F\x2028\x2029\x2581\xFEFF\xFFFD";
  std::erase_if(text, is_nmt_control);
  std::ranges::replace_if(
      text, [&](char32_t c) { return kSpaces.find(c) != std::u32string_view::npos; }, U' ');
}

void strip_left(std::u32string& text) {
  text.erase(text.begin(), std::ranges::find_if_not(text, unicode::is_space));
}

void strip_right(std::u32string& text) {
  while (!text.empty() && unicode::is_space(text.back())) text.pop_back();
}

void spell_bytes(std::u32string& text) {
  std::u32string spelt;
  byte_level::encode(text, spelt);
  text = std::move(spelt);
}

/// `drops` returns true for the characters that `change` removes from the start of a text.
template <class Change>
Normalizer::Step step_of(Change change, bool (*drops)(char32_t) = nullptr) {
  return [change = std::move(change), drops](std::u32string& text) {
    const bool keeps_start = drops == nullptr || !drops(text[0]);
    change(text);
    return keeps_start;
  };
}

}  // namespace

Normalizer::Normalizer(const Json& config) {
  if (!config.is_null()) add(config);
}

bool Normalizer::apply(std::u32string& text) const {
  const std::size_t length = text.size();
  bool keeps_start = true;
  for (const Step& step : steps_) {
    if (text.empty()) break;
    if (!step(text)) keeps_start = false;
    check_growth(length, text.size());
  }
  return keeps_start;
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
    steps_.push_back(step_of(unicode::lowercase));
  } else if (type == "StripAccents") {
    steps_.push_back(step_of([](std::u32string& text) { std::erase_if(text, unicode::is_mark); },
                             unicode::is_mark));
  } else if (forms.contains(type)) {
    steps_.push_back(
        step_of([form = forms.at(type)](std::u32string& text) { unicode::normalize(text, form); }));
  } else if (type == "Precompiled") {
    Charsmap map(config.at("precompiled_charsmap").get<std::string>());
    steps_.push_back(step_of([map = std::move(map)](std::u32string& text) { map.apply(text); }));
  } else if (type == "Replace") {
    const Pattern pattern(config.at("pattern"));
    local_ = local_ && pattern.is_local();
    steps_.emplace_back([pattern, content = read_text(config.at("content"))](std::u32string& text) {
      return pattern.replace(text, content);
    });
  } else if (type == "Prepend") {
    steps_.push_back(step_of([prefix = read_text(config.at("prepend"))](std::u32string& text) {
      text.insert(0, prefix);
    }));
  } else if (type == "Strip") {
    if (config.at("strip_left")) steps_.push_back(step_of(strip_left, unicode::is_space));
    if (config.at("strip_right")) steps_.push_back(step_of(strip_right));
  } else if (type == "Nmt") {
    steps_.push_back(step_of(clean_for_nmt, is_nmt_control));
  } else if (type == "ByteLevel") {
    steps_.push_back(step_of(spell_bytes));
  } else {
    refuse_part("normalizer", type);
  }
}

void Normalizer::add_bert(const Json& config) {
  const bool lowercase = config.at("lowercase");
  if (config.at("clean_text")) steps_.push_back(step_of(clean, unicode::is_control));
  if (config.at("handle_chinese_chars")) steps_.push_back(step_of(space_out_ideographs));
  if (optional_member<bool>(config, "strip_accents").value_or(lowercase)) {
    steps_.push_back(step_of(strip_accents, unicode::is_accent));
  }
  if (lowercase) steps_.push_back(step_of(unicode::lowercase));
}

}  // namespace ortune
