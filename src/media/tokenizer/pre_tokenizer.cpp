#include "media/tokenizer/pre_tokenizer.h"

#include "media/tokenizer/byte_level.h"
#include "media/tokenizer/metaspace.h"
#include "media/tokenizer/pattern.h"
#include "media/tokenizer/unicode.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

using Step = PreTokenizer::Step;

enum class Kind { dropped, alone, word, symbol };

/// A word is a run of characters of one kind.
template <class KindOf>
Step by_kind(KindOf kind_of) {
  return [=](std::u32string_view text, bool opens_input, Words& result) {
    Kind current = Kind::dropped;
    std::size_t start = 0;
    for (std::size_t i = 0; i <= text.size(); ++i) {
      const Kind kind = i == text.size() ? Kind::dropped : kind_of(text[i]);
      if (kind == current && kind != Kind::alone) continue;
      if (current != Kind::dropped) result.text += text.substr(start, i - start);
      result.close(opens_input && start == 0);
      current = kind;
      start = i;
    }
  };
}

Kind bert_kind(char32_t c) {
  if (unicode::is_space(c)) return Kind::dropped;
  return unicode::is_punctuation(c) ? Kind::alone : Kind::word;
}

Kind whitespace_kind(char32_t c) {
  if (unicode::is_space(c)) return Kind::dropped;
  return unicode::is_word(c) ? Kind::word : Kind::symbol;
}

/// What becomes of the matches that a text is split at.
enum class Behavior { removed, isolated, with_previous, with_next, contiguous };

Behavior behavior_named(const std::string& name) {
  if (name == "Removed") return Behavior::removed;
  if (name == "Isolated") return Behavior::isolated;
  if (name == "MergedWithPrevious") return Behavior::with_previous;
  if (name == "MergedWithNext") return Behavior::with_next;
  if (name == "Contiguous") return Behavior::contiguous;
  refuse_part("way of splitting", name);
}

/// Whether two neighbouring parts stay one word, given which of them are matches.
bool joins(Behavior behavior, bool left, bool right) {
  switch (behavior) {
    case Behavior::with_previous: return !left && right;
    case Behavior::with_next: return left && !right;
    case Behavior::contiguous: return left == right;
    default: return false;
  }
}

template <class FindAll>
Step by_matches(const FindAll& find_all, Behavior behavior, bool invert) {
  return [=](std::u32string_view text, bool opens_input, Words& result) {
    std::size_t done = 0;
    std::size_t word_start = 0;
    bool previous = false;
    const auto take = [&](std::size_t end, bool matched) {
      if (!joins(behavior, previous, matched)) {
        result.close(opens_input && word_start == 0);
        word_start = done;
      }
      if (!matched || behavior != Behavior::removed) result.text += text.substr(done, end - done);
      previous = matched;
      done = end;
    };
    for (const Match& match : find_all(text)) {
      if (match.start > done) take(match.start, invert);
      take(match.end, !invert);
    }
    if (done < text.size()) take(text.size(), invert);
    result.close(opens_input && word_start == 0);
  };
}

Step by_punctuation(const Json& config) {
  const auto find_all = [](std::u32string_view text) {
    std::vector<Match> matches;
    for (std::size_t i = 0; i < text.size(); ++i) {
      if (unicode::is_punctuation(text[i])) matches.push_back({.start = i, .end = i + 1});
    }
    return matches;
  };
  const auto behavior = optional_member<std::string>(config, "behavior").value_or("Isolated");
  return by_matches(find_all, behavior_named(behavior), false);
}

Step by_byte_level(const Json& config) {
  const bool adds_space = config.at("add_prefix_space");
  const bool splits = optional_member<bool>(config, "use_regex").value_or(true);
  return [=](std::u32string_view text, bool opens_input, Words& result) {
    std::u32string spaced;
    if (adds_space && !text.starts_with(U' ')) text = spaced.append(U" ").append(text);
    while (!text.empty()) {
      const std::size_t length = splits ? byte_level::word_length(text) : text.size();
      byte_level::encode(text.substr(0, length), result.text);
      result.close(opens_input);
      text.remove_prefix(length);
    }
  };
}

Step by_metaspace(const Metaspace& metaspace) {
  return [=](std::u32string_view text, bool opens_input, Words& result) {
    const bool prepends = metaspace.prepend == Metaspace::Prepend::always ||
                          (metaspace.prepend == Metaspace::Prepend::first && opens_input);
    const auto is_mark = [&](char32_t c) { return c == U' ' || c == metaspace.mark; };
    if (prepends && !is_mark(text[0])) result.text += metaspace.mark;
    for (const char32_t c : text) {
      if (is_mark(c) && metaspace.splits) result.close(opens_input);
      result.text += is_mark(c) ? metaspace.mark : c;
    }
    result.close(opens_input);
  };
}

Step local_step(const std::string& type, const Json& config) {
  if (type == "BertPreTokenizer") return by_kind(bert_kind);
  if (type == "Whitespace") return by_kind(whitespace_kind);
  if (type == "WhitespaceSplit") {
    return by_kind([](char32_t c) { return unicode::is_space(c) ? Kind::dropped : Kind::word; });
  }
  if (type == "CharDelimiterSplit") {
    const char32_t delimiter = read_character(config.at("delimiter"));
    return by_kind([=](char32_t c) { return c == delimiter ? Kind::dropped : Kind::word; });
  }
  if (type == "Digits") {
    const Kind digit = config.at("individual_digits") ? Kind::alone : Kind::symbol;
    return by_kind([=](char32_t c) { return unicode::is_number(c) ? digit : Kind::word; });
  }
  if (type == "Punctuation") return by_punctuation(config);
  if (type == "ByteLevel") return by_byte_level(config);
  if (type == "Metaspace") return by_metaspace(Metaspace(config));
  refuse_part("pre-tokenizer", type);
}

}  // namespace

void Words::close(bool opens_input) {
  if (text.size() == (ends.empty() ? 0 : ends.back())) return;
  if (ends.empty()) first_opens_input = opens_input;
  ends.push_back(text.size());
}

std::u32string_view Words::operator[](std::size_t index) const {
  const std::size_t start = index == 0 ? 0 : ends[index - 1];
  return std::u32string_view(text).substr(start, ends[index] - start);
}

PreTokenizer::PreTokenizer(const Json& config) {
  if (!config.is_null()) add(config);
}

void PreTokenizer::add(const Json& config) {
  const std::string type = config.at("type");
  if (type == "Sequence") {
    for (const Json& step : config.at("pretokenizers")) add(step);
  } else if (type == "Split") {
    const Pattern pattern(config.at("pattern"));
    local_ = local_ && pattern.is_local();
    steps_.push_back(by_matches([=](std::u32string_view text) { return pattern.find_all(text); },
                                behavior_named(config.at("behavior")), config.at("invert")));
  } else {
    steps_.push_back(local_step(type, config));
  }
}

Words PreTokenizer::split(std::u32string_view text, bool opens_input) const {
  Words words{.text = std::u32string(text)};
  words.close(opens_input);
  for (const Step& step : steps_) {
    Words result;
    result.text.reserve(words.text.size());
    for (std::size_t i = 0; i < words.ends.size(); ++i) {
      step(words[i], i == 0 && words.first_opens_input, result);
    }
    check_growth(text.size(), result.text.size());
    words = std::move(result);
  }
  return words;
}

}  // namespace ortune
