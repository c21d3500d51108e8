// Finds where tokens lie in their text. Encoding is quick because it tracks no offsets, so they are
// worked out afterwards: each piece of the text and each token has a weight, which is its bytes
// after normalising but for spaces, and the two sequences are laid side by side.

#include <algorithm>
#include <limits>
#include <numeric>

#include "base/strings.h"
#include "base/utf8.h"
#include "media/tokenizer/tokenizer.h"
#include "media/tokenizer/unicode.h"

namespace ortune {
namespace {

/// One weight for each byte of a word: 0 for a space, however tokenizers write it, and else 1.
std::vector<std::size_t> byte_weights(std::string_view word) {
  std::vector<std::size_t> weights(word.size(), 1);
  for (const std::string_view space : {" ", "\u2581", "\u0120"}) {
    for (auto at = word.find(space); at != std::string_view::npos; at = word.find(space, at + 1)) {
      std::ranges::fill(std::span(weights).subspan(at, space.size()), 0);
    }
  }
  return weights;
}

/// How many bytes at the start of `rest` are `token`, which is followed by `next` in its word.
std::size_t token_length(std::string_view rest, std::string_view token, std::string_view next) {
  if (rest.starts_with(token)) return token.size();
  if (token.starts_with("##") && rest.starts_with(token.substr(2))) return token.size() - 2;
  if (byte_of_token(token)) return 1;
  // It stands for unknown characters.
  std::size_t length = 1;
  while (length < rest.size() && continues_character(rest[length])) ++length;
  const std::size_t found = next == token ? length : rest.find(next, length);
  return found == std::string_view::npos ? length : found;
}

/// Appends the weight of each of `ids`, which spell `word`.
void weigh_tokens(const Vocabulary& vocabulary, std::string_view word,
                  std::span<const std::int32_t> ids, std::vector<std::size_t>& weights) {
  const std::vector<std::size_t> bytes = byte_weights(word);
  const auto name = [&](std::size_t i) { return vocabulary.token(ids[i]).value_or(""); };
  for (std::size_t i = 0, at = 0; i < ids.size(); ++i) {
    std::size_t length = word.size() - at;
    if (i + 1 < ids.size()) {
      length = std::min(length, token_length(word.substr(at), name(i), name(i + 1)));
    }
    const auto own = std::span(bytes).subspan(at, length);
    weights.push_back(std::reduce(own.begin(), own.end()));
    at += length;
  }
}

/// The smallest piece of a text that tokens can be traced to.
struct TracedPiece {
  std::size_t start;
  std::size_t stop;
  std::size_t weight_so_far;  ///< Including its own.
};

/// Each character is a piece, unless normalising joins or changes neighbours. Then the piece is the
/// grapheme or, failing that, all that lies between two spaces.
std::vector<TracedPiece> traced_pieces(
    std::string_view text, const std::function<std::size_t(std::u32string_view)>& weigh) {
  std::unordered_map<std::u32string, std::size_t> known;
  std::vector<TracedPiece> pieces;
  for (std::size_t start = 0, total = 0; start < text.size();) {
    const std::size_t stop = std::min(text.find(' ', start), text.size());
    const std::u32string run = decode_utf8(text.substr(start, stop - start));
    const std::size_t before = pieces.size();
    const std::size_t expected = total + weigh(run);
    using Cut = std::size_t (*)(std::u32string_view);
    for (const Cut cut : std::array<Cut, 3>{
             [](std::u32string_view /*rest*/) { return std::size_t{1}; }, unicode::grapheme_length,
             [](std::u32string_view rest) { return rest.size(); }}) {
      pieces.resize(before);
      TracedPiece last{start, start, total};
      for (std::u32string_view rest = run; !rest.empty();) {
        const auto [piece, is_new] = known.try_emplace(std::u32string(rest.substr(0, cut(rest))));
        if (is_new) piece->second = weigh(piece->first);
        last =
            pieces.emplace_back(TracedPiece{last.stop, last.stop + encode_utf8(piece->first).size(),
                                            last.weight_so_far + piece->second});
        rest.remove_prefix(piece->first.size());
      }
      if (last.weight_so_far == expected) break;
    }
    total = expected;
    start = stop + 1;
  }
  return pieces;
}

}  // namespace

std::size_t Tokenizer::weigh(std::u32string_view text) const {
  std::u32string normalized(text);
  if (lowercase_) unicode::lowercase(normalized);
  normalizer_.apply(normalized);
  const auto weights = byte_weights(encode_utf8(pre_tokenizer_.split(normalized, false).text));
  return std::reduce(weights.begin(), weights.end());
}

void Tokenizer::place_plain(std::string_view text, std::size_t offset,
                            std::vector<PlacedToken>& placed) const {
  TokenIds ids;
  std::vector<std::size_t> weights;
  const auto weigh_added = [&](std::size_t end) {
    while (weights.size() < end) weights.push_back(weigh(added_.at(ids[weights.size()]).text));
  };
  append_plain(decode_utf8(text), offset == 0, std::numeric_limits<std::size_t>::max(), ids,
               [&](std::string_view word, std::size_t first) {
                 weigh_added(first);
                 weigh_tokens(vocabulary(), word, std::span(ids).subspan(first), weights);
               });
  weigh_added(ids.size());

  const auto pieces = traced_pieces(text, [this](std::u32string_view each) { return weigh(each); });
  const auto piece_at = [&](std::size_t weight) {
    const auto found = std::ranges::upper_bound(pieces, weight, {}, &TracedPiece::weight_so_far);
    return found == pieces.end() ? TracedPiece{text.size(), text.size(), 0} : *found;
  };
  const auto is_blank = [&](const TracedPiece& piece) {
    return piece.start < piece.stop &&
           unicode::is_space(decode_utf8(text.substr(piece.start, piece.stop - piece.start))[0]);
  };
  for (std::size_t i = 0, weight = 0; i < ids.size(); weight += weights[i++]) {
    // An added token may have swallowed the line breaks before it.
    const auto added = added_.find(ids[i]);
    const bool may_swallow =
        added != added_.end() && std::ranges::none_of(added->second.text, unicode::is_space);
    while (may_swallow && is_blank(piece_at(weight))) weight = piece_at(weight).weight_so_far;
    const std::size_t start = piece_at(weight).start;
    const std::size_t stop = weights[i] == 0 ? start : piece_at(weight + weights[i] - 1).stop;
    placed.push_back({ids[i], offset + start, offset + stop});
  }
}

std::vector<PlacedToken> Tokenizer::place(std::string_view text, SpecialTokens special) const {
  const std::u32string decoded = decode_utf8(text);
  const auto name_of = [this](std::int32_t id) {
    const auto added = added_.find(id);
    return added != added_.end() ? encode_utf8(added->second.text)
                                 : std::string(vocabulary().token(id).value_or("?"));
  };
  std::vector<PlacedToken> placed;
  const auto place_text = [&] {
    std::size_t at = 0;
    for (const auto& piece : raw_tokens_.split(decoded)) {
      const std::string own = piece.id ? name_of(*piece.id) : encode_utf8(piece.text);
      // An added token may have swallowed white space before it, or after it.
      const std::size_t start = std::min(text.find(own, at), text.size());
      at = std::min(start + own.size(), text.size());
      if (piece.id) {
        placed.push_back({*piece.id, start, at});
      } else {
        place_plain(text.substr(start, at - start), start, placed);
      }
    }
  };
  for (const Template::Part& part : layout().parts) {
    if (part.source != Template::Source::special) {
      place_text();
    } else if (special == SpecialTokens::keep) {
      placed.push_back({.id = part.id, .special = name_of(part.id)});
    }
  }
  return placed;
}

}  // namespace ortune
