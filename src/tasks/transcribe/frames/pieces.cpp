#include "tasks/transcribe/frames/pieces.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/hash.h"
#include "base/strings.h"
#include "base/text_decoder.h"
#include "base/utf8.h"
#include "models/side_files.h"

namespace ortune {
namespace {

constexpr std::size_t kMostPieces = 1U << 20U;

/// SentencePiece writes a space as U+2581, and a byte that it has no token for as `<0xE2>`.
std::string text_of_piece(std::string piece) {
  constexpr std::string_view kSpace = "\xE2\x96\x81";
  if (piece.size() > 2 && piece.starts_with('<') && piece.ends_with('>')) {
    const auto byte = byte_of_token(piece);
    return byte ? std::string(1, *byte) : "";
  }
  for (auto at = piece.find(kSpace); at != std::string::npos; at = piece.find(kSpace, at)) {
    piece.replace(at, kSpace.size(), " ");
  }
  return piece;
}

Pieces completed(Pieces pieces) {
  pieces.texts[pieces.blank].clear();
  Hasher hasher;
  for (const std::string& text : pieces.texts) {
    pieces.has_spaces |= text.starts_with(' ');
    hasher.add(text);
  }
  pieces.digest = hasher.hex();
  return pieces;
}

}  // namespace

Pieces Pieces::from_list(const ModelFiles& files) {
  const std::string name = files.has("tokens.txt") ? "tokens.txt" : "vocab.txt";
  const auto reject = [&](const std::string& cause) {
    return Error(ErrorCode::invalid_model, files.cannot_read(name), cause,
                 "restore the file from where the model came from");
  };
  const std::string content = decode_text(files.read(name).value_or(""));
  if (find_invalid_utf8(content)) throw reject("it is not UTF-8");
  std::map<std::size_t, std::string> numbered;
  for (std::size_t number = 0; std::string line : split(content, '\n')) {
    ++number;
    line.erase(line.find_last_not_of("\r \t") + 1);
    if (line.empty()) continue;
    const std::size_t gap = line.find_last_of(" \t");
    const auto id =
        gap == std::string::npos ? std::nullopt : parse_integer<std::size_t>(line.substr(gap + 1));
    if (!id || !numbered.emplace(*id, line.substr(0, std::max<std::size_t>(gap, 1))).second) {
      throw reject(fmt::format("line {} is not a token and a number of its own", number));
    }
  }
  if (numbered.empty() || numbered.rbegin()->first + 1 != numbered.size()) {
    throw reject("its numbers do not count from 0 without a gap");
  }
  Pieces pieces{.blank = numbered.size()};
  for (const auto& [id, piece] : numbered) {
    if (piece == "<blk>" || piece == "<blank>") pieces.blank = id;
    pieces.texts.push_back(text_of_piece(piece));
  }
  if (pieces.blank == numbered.size()) throw reject("it has no token `<blk>`");
  return completed(std::move(pieces));
}

Pieces Pieces::from_transformers(const ModelFiles& files) {
  std::string blank;
  std::string space;
  std::string unknown;
  bool lower = false;
  with_side_file(files, "tokenizer_config.json", [&](const Json& config) {
    const auto token = [&](const char* key, const char* otherwise) {
      const Json& given = member(config, key);
      return given.is_object() ? given.at("content").get<std::string>()
                               : optional_member<std::string>(config, key).value_or(otherwise);
    };
    blank = token("pad_token", "<pad>");
    space = token("word_delimiter_token", "|");
    unknown = token("unk_token", "<unk>");
    lower = optional_member<bool>(config, "do_lower_case").value_or(false);
  });
  return with_side_file(files, "vocab.json", [&](const Json& vocabulary) {
    Pieces pieces;
    if (!vocabulary.contains(blank)) reject_json(fmt::format("it has no blank token `{}`", blank));
    for (const auto& [piece, number] : vocabulary.items()) {
      const auto id = number.template get<std::size_t>();
      if (id >= kMostPieces) reject_json("a token's number is out of range");
      pieces.texts.resize(std::max(pieces.texts.size(), id + 1));
      if (piece == blank) pieces.blank = id;
      if (piece == unknown) continue;
      pieces.texts[id] = piece == space ? " " : text_of_piece(lower ? ascii_lower(piece) : piece);
    }
    return completed(std::move(pieces));
  });
}

std::vector<Word> Pieces::words_of(std::span<const Emission> tokens, double frame_seconds) const {
  std::vector<Word> words;
  double count = 0;
  bool after_space = true;
  for (const Emission& each : tokens) {
    // A graph may have a few more logits than the vocabulary has tokens.
    const std::string_view text =
        each.token < texts.size() ? std::string_view(texts[each.token]) : "";
    after_space |= text.starts_with(' ');
    const std::string_view letters = text.substr(text.starts_with(' ') ? 1 : 0);
    if (letters.empty()) continue;
    if (after_space || (!has_spaces && !find_invalid_utf8(words.back().text))) {
      words.push_back({.start = static_cast<double>(each.frame) * frame_seconds,
                       .text = has_spaces ? " " : ""});
      count = 0;
    }
    after_space = false;
    Word& word = words.back();
    word.text += letters;
    word.probability += (each.probability - word.probability) / ++count;
    // A full stop may come long after the sound.
    if (count == 1 || letters.find_first_not_of(".,?!:;") != std::string_view::npos) {
      word.end = static_cast<double>(each.end_frame) * frame_seconds;
    }
  }
  for (std::size_t i = 0; i < words.size(); ++i) {
    words[i].text = repair_utf8(words[i].text);
    if (i + 1 < words.size()) words[i].end = std::min(words[i].end, words[i + 1].start);
  }
  return words;
}

std::size_t best_of(std::span<const float> logits) {
  const auto best = std::ranges::max_element(logits);
  if (!std::isfinite(*best)) {
    throw Error(ErrorCode::runtime, "the model gives no usable token", "its logits are not finite",
                "use modules in full precision, or another provider");
  }
  return best - logits.begin();
}

double probability_of(std::span<const float> logits, std::size_t token) {
  const float most = std::ranges::max(logits);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(logit - most);
  return std::exp(logits[token] - most) / sum;
}

}  // namespace ortune
