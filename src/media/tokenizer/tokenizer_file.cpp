#include "media/tokenizer/tokenizer_file.h"

#include <cstddef>
#include <limits>

#include "base/utf8.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

constexpr std::uint64_t kLargestId = std::numeric_limits<std::int32_t>::max();

/// Parses a score as `tokenizers` does, by dividing its digits by a power of ten. That can miss the
/// nearest double by one ULP, which decides ties between splits, such as those of `1111`.
double score_of(std::string_view written, double nearest) {
  if (written.size() > 20) return nearest;
  std::uint64_t digits = 0;
  double divisor = 1;
  bool in_fraction = false;
  for (const char c : written.substr(written.starts_with('-') ? 1 : 0)) {
    if (c == 'e' || c == 'E') return nearest;
    if (c < '0' || c > '9') {
      in_fraction = true;
    } else {
      digits = (digits * 10) + static_cast<unsigned>(c - '0');
      if (in_fraction) divisor *= 10;
    }
  }
  if (!in_fraction) return nearest;
  return static_cast<double>(digits) / (written.starts_with('-') ? -divisor : divisor);
}

/// A SAX parser that builds the JSON document, but stores `vocab` and `merges` directly in tables.
class Reader final : public nlohmann::json_sax<Json> {
 public:
  explicit Reader(TokenizerFile& file) : file_(file) {}

  bool null() override { return value(nullptr); }
  bool boolean(bool flag) override { return value(flag); }
  bool binary(binary_t& /*bytes*/) override { return false; }
  bool number_integer(number_integer_t number) override {
    return wants_score() ? score(static_cast<double>(number)) : value(number);
  }
  bool number_float(number_float_t number, const string_t& written) override {
    return wants_score() ? score(score_of(written, number)) : value(number);
  }
  bool number_unsigned(number_unsigned_t number) override {
    if (wants_score()) return score(static_cast<double>(number));
    if (table_ != Table::ids || number > kLargestId) return value(number);
    file_.vocabulary.add(key_, static_cast<std::int32_t>(number));
    return true;
  }

  bool string(string_t& text) override {
    if (table_ == Table::scores && in_row_ && cells_++ == 0) {
      file_.vocabulary.add(text, static_cast<std::int32_t>(scores.size()));
    } else if (table_ == Table::merges && in_row_) {
      (cells_++ == 0 ? file_.merges.emplace_back().first : file_.merges.back().second) = text;
    } else if (table_ == Table::merges) {
      add_spaced_merge(text);
    } else {
      value(text);
    }
    return true;
  }

  bool key(string_t& name) override {
    key_ = name;
    if (open_.size() == 1) in_model_ = name == "model";
    return true;
  }

  bool start_object(std::size_t /*size*/) override { return open(Json::object()); }
  bool end_object() override { return close(); }

  bool start_array(std::size_t /*size*/) override {
    if (table_ == Table::none || table_ == Table::ids || in_row_) return open(Json::array());
    in_row_ = true;
    cells_ = 0;
    return true;
  }
  bool end_array() override {
    if (!std::exchange(in_row_, false)) return close();
    if (cells_ != 2) reject_row();
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/,
                   const Json::exception& error) override {
    reject_tokenizer(explain(error));
  }

  std::vector<double> scores;

 private:
  enum class Table { none, ids, scores, merges };

  [[noreturn]] void reject_row() const {
    if (table_ == Table::ids) reject_tokenizer(fmt::format("`vocab` has no id for `{:.40}`", key_));
    reject_tokenizer(table_ == Table::scores ? "an entry of `vocab` is not a token and a score"
                                             : "an entry of `merges` is not two tokens");
  }

  [[nodiscard]] bool wants_score() const {
    return table_ == Table::scores && in_row_ && cells_ == 1;
  }
  bool score(double number) {
    scores.push_back(number);
    ++cells_;
    return true;
  }

  void add_spaced_merge(const std::string& text) {
    if (text.starts_with("#version")) return;
    const std::size_t space = text.find(' ');
    if (space == std::string::npos || space != text.rfind(' ')) reject_row();
    file_.merges.emplace_back(text.substr(0, space), text.substr(space + 1));
  }

  Json& place(Json item) {
    if (table_ != Table::none) reject_row();
    if (open_.empty()) return file_.config = std::move(item);
    Json& parent = *open_.back();
    if (parent.is_array()) return parent.emplace_back(std::move(item));
    if (parent.contains(key_)) reject_tokenizer(fmt::format("`{:.40}` is given twice", key_));
    return parent[key_] = std::move(item);
  }
  bool value(Json item) {
    place(std::move(item));
    return true;
  }

  bool open(Json container) {
    if (open_.size() == 100) reject_tokenizer("it is nested more than 100 deep");
    Json& placed = place(std::move(container));
    if (in_model_ && open_.size() == 2 && open_.back()->is_object()) {
      if (key_ == "vocab") table_ = placed.is_array() ? Table::scores : Table::ids;
      if (key_ == "merges" && placed.is_array()) table_ = Table::merges;
    }
    open_.push_back(&placed);
    return true;
  }
  bool close() {
    open_.pop_back();
    table_ = Table::none;
    return true;
  }

  TokenizerFile& file_;
  std::vector<Json*> open_;
  std::string key_;
  Table table_ = Table::none;
  bool in_model_ = false;
  bool in_row_ = false;
  int cells_ = 0;
};

}  // namespace

TokenizerFile::TokenizerFile(std::string_view text) {
  Reader reader(*this);
  Json::sax_parse(text, &reader);
  vocabulary.index();
  scores = Table(std::move(reader.scores));
}

TokenizerFile::TokenizerFile(const Memo& memo) {
  std::string_view bytes = memo.content;
  const auto encoded = Table<std::uint8_t>::take(bytes, memo.owner);
  config = Json::from_cbor(encoded.begin(), encoded.end());
  vocabulary = Vocabulary::take(bytes, memo.owner);
  scores = Table<double>::take(bytes, memo.owner);
  merge_slots = Table<Merge>::take(bytes, memo.owner);
  reach = Table<std::uint16_t>::take(bytes, memo.owner);
}

std::string TokenizerFile::prepared() const {
  std::string bytes;
  Table(Json::to_cbor(config)).append_to(bytes);
  vocabulary.append_to(bytes);
  scores.append_to(bytes);
  merge_slots.append_to(bytes);
  reach.append_to(bytes);
  return bytes;
}

std::int32_t read_id(const Json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > kLargestId) {
    reject_tokenizer(fmt::format("`{:.40}` is not an id or a count", dump_json(value)));
  }
  return value;
}

std::u32string read_text(const Json& value) { return decode_utf8(value.get<std::string>()); }

char32_t read_character(const Json& value) {
  const std::u32string text = read_text(value);
  if (text.size() != 1) {
    reject_tokenizer(fmt::format("{:.40} is not one character", dump_json(value)));
  }
  return text[0];
}

}  // namespace ortune
