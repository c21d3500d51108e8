#include "tasks/text/tokenizer/tokenizer.h"

#include <algorithm>
#include <span>

#include "base/utf8.h"
#include "tasks/text/tokenizer/unicode.h"
#include "tasks/text/tokenizer/unsupported.h"

namespace ortune {

Tokenizer::Tokenizer(const Json& config, bool lowercase)
    : model_(config.at("model")),
      normalizer_(member(config, "normalizer")),
      pre_tokenizer_(member(config, "pre_tokenizer")),
      keeps_end_(member(member(config, "truncation"), "direction") == "Left"),
      lowercase_(lowercase) {
  // `lstrip` and `rstrip` only swallow white space, which every pre-tokenizer here drops anyway.
  for (const Json& token : member(config, "added_tokens")) {
    const std::string text = token.at("content");
    std::u32string content = decode_utf8(text);
    const bool normalized = token.at("normalized");
    if (normalized) normalizer_.apply(content);
    (normalized ? normalized_tokens_ : raw_tokens_)
        .add(std::move(content), token.at("id"), token.at("single_word"));
    if (text == "[PAD]" || text == "<pad>") padding_id_ = token.at("id");
  }
  padding_id_ =
      optional_member<std::int32_t>(member(config, "padding"), "pad_id").value_or(padding_id_);
  read_post_processor(member(config, "post_processor"));
}

void Tokenizer::read_post_processor(const Json& config) {
  if (config.is_null()) return;
  const std::string type = config.at("type");
  if (type == "TemplateProcessing") {
    read_template(config);
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    prefix_.push_back(config.at("cls").at(1));
    suffix_.push_back(config.at("sep").at(1));
  } else {
    refuse_part("post-processor", type);
  }
}

void Tokenizer::read_template(const Json& config) {
  TokenIds* side = &prefix_;
  for (const Json& entry : config.at("single")) {
    const bool is_text = entry.contains("Sequence");
    const Json& piece = entry.at(is_text ? "Sequence" : "SpecialToken");
    if (piece.at("type_id") != 0) refuse_part("template", "one with token types other than 0");
    if (is_text) {
      side = &suffix_;
      continue;
    }
    const Json& token = config.at("special_tokens").at(piece.at("id").get<std::string>());
    for (const Json& id : token.at("ids")) side->push_back(id);
  }
}

TokenIds Tokenizer::encode_all(std::string_view text) const {
  std::u32string decoded = decode_utf8(text);
  if (lowercase_) unicode::lowercase(decoded);
  TokenIds ids;
  for (const auto& raw : raw_tokens_.split(decoded)) {
    if (raw.id) {
      ids.push_back(*raw.id);
      continue;
    }
    std::u32string normalized(raw.text);
    normalizer_.apply(normalized);
    for (const auto& piece : normalized_tokens_.split(normalized)) {
      if (piece.id) {
        ids.push_back(*piece.id);
        continue;
      }
      for (const auto word : pre_tokenizer_.split(piece.text)) model_.encode(word, ids);
    }
  }
  return ids;
}

/// More than `count` ids if the text has that many, without reading all of a long one.
TokenIds Tokenizer::encode_enough(std::string_view text, std::size_t count) const {
  // A cut can only change the word that it falls in, or an added token that spans it. Cutting at
  // a space spares the words, and the margin covers the added tokens.
  const std::size_t margin = std::max(raw_tokens_.longest(), normalized_tokens_.longest()) + 1;
  for (std::size_t length = (count + margin) * 8; length < text.size(); length *= 2) {
    const std::size_t cut = text.find(' ', length);
    if (cut == std::string_view::npos) break;
    if (TokenIds ids = encode_all(text.substr(0, cut)); ids.size() > count + margin) return ids;
    length = cut;
  }
  return encode_all(text);
}

Encoding Tokenizer::encode(std::string_view text, std::size_t max_tokens) const {
  const std::size_t room = max_tokens - special_tokens();
  const TokenIds all = keeps_end_ ? encode_all(text) : encode_enough(text, room);
  const std::size_t kept = std::min(all.size(), room);
  const auto body = keeps_end_ ? std::span(all).last(kept) : std::span(all).first(kept);

  Encoding encoding{.truncated = all.size() > room};
  encoding.ids.reserve(kept + special_tokens());
  for (const auto part : {std::span(prefix_), body, std::span(suffix_)}) {
    encoding.ids.insert(encoding.ids.end(), part.begin(), part.end());
  }
  return encoding;
}

}  // namespace ortune
