#include "media/tokenizer/tokenizer.h"

#include <algorithm>
#include <limits>

#include "base/hash.h"
#include "base/utf8.h"
#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unicode.h"
#include "media/tokenizer/unsupported.h"
#include "ortune/version.h"

namespace ortune {
namespace {

/// Older files leave the type out.
std::string type_of(const Json& model) {
  if (const auto type = optional_member<std::string>(model, "type")) return *type;
  if (model.contains("merges")) return "BPE";
  if (model.at("vocab").is_array()) return "Unigram";
  return model.contains("continuing_subword_prefix") ? "WordPiece" : "WordLevel";
}

std::shared_ptr<const TokenModel> take_model(TokenizerFile& file) {
  const std::string type = type_of(file.config.at("model"));
  if (type != "WordPiece" && type != "BPE" && type != "Unigram") refuse_part("model", type);
  if (file.vocabulary.size() == 0) reject_tokenizer("`vocab` is missing or empty");
  if (type == "WordPiece") return make_wordpiece(file);
  return type == "BPE" ? make_bpe(file) : make_unigram(file);
}

/// The JSON library's messages do not say where in the file they arose.
template <class Part>
Part read_part(const TokenizerFile& file, const char* name) {
  try {
    return Part(member(file.config, name));
  } catch (const Json::exception& error) {
    reject_tokenizer(fmt::format("in `{}`, {}", name, explain(error)));
  }
}

/// How many tokens of each text fit in `room`. Throws Error if the text to cut would be left empty.
std::pair<std::size_t, std::size_t> truncate_pair(std::size_t first, std::size_t second,
                                                  std::size_t room, Truncation strategy) {
  if (first + second <= room) return {first, second};
  if (strategy == Truncation::longest_first) {
    // The longer text gets the odd token, and the second counts as longer in a tie.
    const std::size_t shorter = std::min({first, second, room / 2});
    if (first > second) return {room - shorter, shorter};
    return {shorter, room - shorter};
  }
  const bool cuts_first = strategy == Truncation::only_first;
  const std::size_t whole = cuts_first ? second : first;
  if (whole >= room) {
    throw Error(ErrorCode::invalid_input, "cannot fit a pair of texts in the length limit",
                fmt::format("the {} text may not be cut, and takes {} of the {} tokens for both",
                            cuts_first ? "second" : "first", whole, room),
                "shorten that text, or raise the limit");
  }
  if (cuts_first) return {room - whole, whole};
  return {whole, room - whole};
}

std::span<const std::int32_t> kept_ids(const TokenIds& ids, std::size_t count, bool keep_end) {
  count = std::min(count, ids.size());
  return keep_end ? std::span(ids).last(count) : std::span(ids).first(count);
}

}  // namespace

Tokenizer Tokenizer::parse(std::string_view text, bool lowercase, const Memos& memos,
                           const Json& settings) {
  constexpr std::size_t kWorthKeeping = 100'000;
  // The tables depend on the standard library's hash, and on this layout.
  const std::string form = fmt::format("1 {} {}", version(), std::hash<std::string_view>()("form"));
  const std::string key = Hasher().add(form).add(text).hex();
  try {
    const auto memo = memos.find(key);
    TokenizerFile file = memo ? TokenizerFile(*memo) : TokenizerFile(text);
    Json as_written = file.config;
    apply_settings(settings, file);
    Tokenizer tokenizer(file, lowercase);
    if (file.config != as_written) {
      tokenizer.changes_ = dump_json(Json::diff(as_written, file.config));
    }
    file.config = std::move(as_written);
    if (!memo && text.size() >= kWorthKeeping && memos.keeps_any()) {
      memos.keep(key, file.prepared());
    }
    return tokenizer;
  } catch (const Json::exception& error) {
    reject_tokenizer(explain(error));
  }
}

Tokenizer::Tokenizer(TokenizerFile& file, bool lowercase)
    : model_(take_model(file)),
      normalizer_(read_part<Normalizer>(file, "normalizer")),
      pre_tokenizer_(read_part<PreTokenizer>(file, "pre_tokenizer")),
      templates_(read_part<PostProcessor>(file, "post_processor")),
      decoder_(read_part<Decoder>(file, "decoder")),
      keeps_end_(member(member(file.config, "truncation"), "direction") == "Left"),
      lowercase_(lowercase) {
  padding_id_ = vocabulary().find("<pad>").value_or(vocabulary().find("[PAD]").value_or(0));
  read_added_tokens(member(file.config, "added_tokens"),
                    member(file.config, "split_special_tokens") == true);
  if (const Json& id = member(member(file.config, "padding"), "pad_id"); !id.is_null()) {
    padding_id_ = read_id(id);
  }
}

void Tokenizer::read_added_tokens(const Json& tokens, bool split_special) {
  // `tokenizers` ignores the ids in the file, and gives each new token the next free id.
  auto next_id = static_cast<std::int32_t>(vocabulary().size());
  for (const Json& token : tokens) {
    const std::string text = token.at("content");
    if (text.empty()) continue;
    const auto known = find(text);
    const std::int32_t id = known ? *known : next_id++;
    const auto flag = [&](const char* key) {
      return optional_member<bool>(token, key).value_or(false);
    };
    std::u32string content = decode_utf8(text);
    const bool normalized = token.at("normalized");
    if (normalized) normalizer_.apply(content);
    if (!split_special || !flag("special")) {
      (normalized ? normalized_tokens_ : raw_tokens_)
          .add(content, {.id = id,
                         .single_word = flag("single_word"),
                         .strips_left = flag("lstrip"),
                         .strips_right = flag("rstrip")});
    }
    added_ids_[text] = id;
    added_[id] = {.text = std::move(content), .special = flag("special")};
    if (text == "[PAD]" || text == "<pad>") padding_id_ = id;
  }
}

std::optional<std::int32_t> Tokenizer::find(const std::string& token) const {
  const auto added = added_ids_.find(token);
  return added == added_ids_.end() ? vocabulary().find(token) : added->second;
}

bool Tokenizer::is_special(std::int32_t id) const {
  const auto added = added_.find(id);
  return (added != added_.end() && added->second.special) ||
         std::ranges::any_of(layout().parts, [&](const Template::Part& part) {
           return part.source == Template::Source::special && part.id == id;
         });
}

bool Tokenizer::append_plain(std::u32string_view text, bool opens_input, std::size_t enough,
                             TokenIds& ids, const OnWord& on_word) const {
  std::u32string normalized(text);
  if (lowercase_) unicode::lowercase(normalized);
  opens_input = normalizer_.apply(normalized) && opens_input;
  std::string bytes;
  for (const auto& piece : normalized_tokens_.split(normalized)) {
    if (ids.size() > enough) return true;
    if (piece.id) ids.push_back(*piece.id);
    const Words words = pre_tokenizer_.split(piece.text, std::exchange(opens_input, false));
    for (std::size_t i = 0; i < words.ends.size(); ++i) {
      if (ids.size() > enough) return true;
      unicode::to_utf8(words[i], bytes);
      const std::size_t first = ids.size();
      model_->encode(bytes, ids);
      if (on_word) on_word(bytes, first);
    }
  }
  return false;
}

bool Tokenizer::append_ids(std::string_view text, std::size_t enough, TokenIds& ids) const {
  const std::u32string decoded = decode_utf8(text);
  for (const auto& piece : raw_tokens_.split(decoded)) {
    if (ids.size() > enough) return true;
    if (piece.id) {
      ids.push_back(*piece.id);
    } else if (append_plain(piece.text, piece.text.data() == decoded.data(), enough, ids)) {
      return true;
    }
  }
  return false;
}

TokenIds Tokenizer::encode_all(std::string_view text) const {
  TokenIds ids;
  append_ids(text, std::numeric_limits<std::size_t>::max(), ids);
  return ids;
}

/// Encodes just enough of a long text to get more than `count` ids.
TokenIds Tokenizer::encode_enough(std::string_view text, std::size_t count) const {
  // Cutting the text after a word can change only that word, or an added token that spans the cut.
  // So encode a margin of extra ids: one for each byte of the longest added token.
  const std::size_t margin = 4 * std::max(raw_tokens_.longest(), normalized_tokens_.longest());
  const bool may_cut = normalizer_.is_local() && pre_tokenizer_.is_local() && count < text.size();
  TokenIds ids;
  for (std::size_t length = (count + margin + 1) * 8; may_cut && length < text.size();
       length *= 2) {
    length = text.find(' ', text.find_first_not_of(" \t\r\n", length));
    if (length == std::string_view::npos) break;
    if (append_ids(text.substr(0, length), count + margin, ids)) return ids;
    ids.clear();
  }
  append_ids(text, count, ids);
  return ids;
}

Encoding Tokenizer::encode(std::string_view text, std::size_t max_tokens, bool keep_end) const {
  keep_end = keep_end || keeps_end_;
  const std::size_t room = max_tokens - special_tokens();
  const TokenIds ids = keep_end ? encode_all(text) : encode_enough(text, room);
  Encoding encoding = templates_.single.fill(kept_ids(ids, room, keep_end));
  encoding.truncated = ids.size() > room;
  return encoding;
}

Encoding Tokenizer::encode_bare(std::string_view text, std::size_t max_tokens) const {
  Encoding encoding{.ids = encode_enough(text, max_tokens)};
  encoding.truncated = encoding.ids.size() > max_tokens;
  encoding.ids.resize(std::min(encoding.ids.size(), max_tokens));
  encoding.type_ids.resize(encoding.ids.size());
  return encoding;
}

Encoding Tokenizer::encode_pair(std::string_view first, std::string_view second,
                                std::size_t max_tokens, Truncation strategy, bool keep_end) const {
  keep_end = keep_end || keeps_end_;
  const Template& pair = templates_.pair;
  if (pair.count(Template::Source::first) != 1 || pair.count(Template::Source::second) != 1) {
    refuse_part("template for pairs", "one that does not hold each text once");
  }
  if (max_tokens <= pair.special_tokens()) {
    throw Error(ErrorCode::invalid_argument,
                fmt::format("cannot cut a pair of texts at {} tokens", max_tokens),
                fmt::format("its special tokens alone take {}", pair.special_tokens()),
                "raise the limit");
  }
  const std::size_t room = max_tokens - pair.special_tokens();
  const TokenIds first_ids = encode_all(first);
  // A long second text is encoded only until it fills the room and is longer than the first.
  const TokenIds second_ids = keep_end || strategy != Truncation::longest_first
                                  ? encode_all(second)
                                  : encode_enough(second, std::max(room, first_ids.size()));
  const auto kept = truncate_pair(first_ids.size(), second_ids.size(), room, strategy);
  Encoding encoding = pair.fill(kept_ids(first_ids, kept.first, keep_end),
                                kept_ids(second_ids, kept.second, keep_end));
  encoding.truncated = first_ids.size() + second_ids.size() > room;
  return encoding;
}

std::string Tokenizer::decode(std::span<const std::int32_t> ids, SpecialTokens special) const {
  Decoder::Tokens tokens;
  for (const std::int32_t id : ids) {
    if (const auto added = added_.find(id); added != added_.end()) {
      if (special == SpecialTokens::skip && added->second.special) continue;
      tokens.push_back(added->second.text);
    } else if (const auto token = vocabulary().token(id)) {
      tokens.push_back(decode_utf8(*token));
    }
  }
  return decoder_.decode(std::move(tokens));
}

}  // namespace ortune
