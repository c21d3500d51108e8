#include "media/tokenizer/decoder.h"

#include <algorithm>
#include <array>
#include <optional>
#include <utility>

#include "base/strings.h"
#include "base/utf8.h"
#include "media/tokenizer/byte_level.h"
#include "media/tokenizer/metaspace.h"
#include "media/tokenizer/pattern.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

using Tokens = Decoder::Tokens;
using DecodeStep = std::function<void(Tokens&)>;

void replace_all(std::u32string& text, std::u32string_view from, std::u32string_view to) {
  if (from.empty()) return;
  for (auto at = text.find(from); at != std::u32string::npos;
       at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

std::size_t length_of(const Tokens& tokens) {
  std::size_t length = 0;
  for (const std::u32string& token : tokens) length += token.size();
  return length;
}

void fuse(Tokens& tokens) {
  std::u32string text;
  for (const std::u32string& token : tokens) text += token;
  tokens = {std::move(text)};
}

void space_out(Tokens& tokens) {
  for (std::size_t i = 1; i < tokens.size(); ++i) tokens[i].insert(0, U" ");
}

/// Takes out the spaces that English does not have, before punctuation and in contractions.
void clean_up(std::u32string& token) {
  constexpr auto kRules = std::to_array<std::pair<std::u32string_view, std::u32string_view>>({
      {U" .", U"."},
      {U" ?", U"?"},
      {U" !", U"!"},
      {U" ,", U","},
      {U" ' ", U"'"},
      {U" n't", U"n't"},
      {U" 'm", U"'m"},
      {U" do not", U" don't"},
      {U" 's", U"'s"},
      {U" 've", U"'ve"},
      {U" 're", U"'re"},
  });
  for (const auto& [from, to] : kRules) replace_all(token, from, to);
}

DecodeStep wordpiece(const Json& config) {
  const bool cleans = config.at("cleanup");
  return [cleans, prefix = read_text(config.at("prefix"))](Tokens& tokens) {
    for (std::size_t i = 1; i < tokens.size(); ++i) {
      if (tokens[i].starts_with(prefix)) {
        tokens[i].erase(0, prefix.size());
      } else {
        tokens[i].insert(0, U" ");
      }
    }
    if (cleans) std::ranges::for_each(tokens, clean_up);
  };
}

DecodeStep metaspace(const Metaspace& settings) {
  return [=](Tokens& tokens) {
    if (!tokens.empty() && settings.prepend != Metaspace::Prepend::never) {
      std::erase(tokens[0], settings.mark);
    }
    for (std::u32string& token : tokens) std::ranges::replace(token, settings.mark, U' ');
  };
}

DecodeStep word_suffix(const Json& config) {
  return [suffix = read_text(config.at("suffix"))](Tokens& tokens) {
    for (std::u32string& token : tokens) {
      replace_all(token, suffix, &token == &tokens.back() ? U"" : U" ");
    }
  };
}

DecodeStep replace(const Json& config) {
  return [pattern = Pattern(config.at("pattern")),
          content = read_text(config.at("content"))](Tokens& tokens) {
    for (std::u32string& token : tokens) pattern.replace(token, content);
  };
}

DecodeStep strip(const Json& config) {
  const char32_t content = read_character(config.at("content"));
  const auto leading = static_cast<std::size_t>(read_id(config.at("start")));
  const auto trailing = static_cast<std::size_t>(read_id(config.at("stop")));
  return [=](Tokens& tokens) {
    for (std::u32string& token : tokens) {
      token.erase(0, std::min(leading, token.find_first_not_of(content)));
      for (std::size_t i = 0; i < trailing && token.ends_with(content); ++i) token.pop_back();
    }
  };
}

void join_bytes(Tokens& tokens) {
  Tokens result;
  std::string bytes;
  const auto flush = [&] {
    if (find_invalid_utf8(bytes)) {
      result.insert(result.end(), bytes.size(), U"\uFFFD");
    } else if (!bytes.empty()) {
      result.push_back(decode_utf8(bytes));
    }
    bytes.clear();
  };
  for (std::u32string& token : tokens) {
    if (const auto byte = byte_of_token(encode_utf8(token))) {
      bytes += *byte;
    } else {
      flush();
      result.push_back(std::move(token));
    }
  }
  flush();
  tokens = std::move(result);
}

DecodeStep decode_step_of(const std::string& type, const Json& config) {
  if (type == "ByteLevel") return [](Tokens& tokens) { tokens = {byte_level::decode(tokens)}; };
  if (type == "WordPiece") return wordpiece(config);
  if (type == "Metaspace") return metaspace(Metaspace(config));
  if (type == "BPEDecoder") return word_suffix(config);
  if (type == "Replace") return replace(config);
  if (type == "Strip") return strip(config);
  if (type == "ByteFallback") return join_bytes;
  if (type == "Fuse") return fuse;
  return [type](Tokens& /*tokens*/) { refuse_part("decoder", type); };
}

}  // namespace

Decoder::Decoder(const Json& config) {
  if (config.is_null()) {
    steps_.emplace_back(space_out);
  } else {
    add(config);
  }
}

void Decoder::add(const Json& config) {
  const std::string type = config.at("type");
  if (type == "Sequence") {
    for (const Json& step : config.at("decoders")) add(step);
  } else {
    steps_.push_back(decode_step_of(type, config));
  }
}

std::string Decoder::decode(Tokens tokens) const {
  const std::size_t length = length_of(tokens) + tokens.size();
  for (const DecodeStep& step : steps_) {
    step(tokens);
    check_growth(length, length_of(tokens));
  }
  fuse(tokens);
  return encode_utf8(tokens[0]);
}

}  // namespace ortune
