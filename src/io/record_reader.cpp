#include "io/record_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/json.h"
#include "io/paths.h"

namespace ortune {
namespace {

std::string unpacked_extension(const std::filesystem::path& path) {
  return extension_of(extension_of(path) == ".gz" ? path.stem() : path);
}

bool is_tab_separated(const std::filesystem::path& path) {
  return unpacked_extension(path) == ".tsv" || unpacked_extension(path) == ".tab";
}

std::optional<TextFormat> format_of(const std::filesystem::path& path,
                                    const TextReaderOptions& options) {
  if (options.format) return options.format;
  const std::string extension = unpacked_extension(path);
  if (extension == ".csv" || is_tab_separated(path)) return TextFormat::csv;
  const bool json = extension == ".jsonl" || extension == ".ndjson" || extension == ".json";
  return json || !options.field.empty() ? std::optional(TextFormat::jsonl) : std::nullopt;
}

/// Whether a line starts like a JSON object, or an array of objects or strings. It need not parse.
bool starts_like_json(std::string_view line) {
  line = trim(line);
  const std::size_t size = line.size();
  for (const char opening : {'[', '{'}) {
    if (line.starts_with(opening)) line = trim(line.substr(1));
  }
  return line.size() < size && (line.empty() || line.starts_with('"'));
}

bool is_json_record(std::string_view line) try {
  return trim(line).starts_with('{') && !parse_json(line).empty();
} catch (const Json::exception&) {
  return false;
}

std::string label_in(const Json& record) {
  const Json& label = member(record, "label");
  if (label.is_string()) return label;
  return label.is_number() || label.is_boolean() ? dump_json(label) : "";
}

/// Whether there are as many digits in a row as an integer of 64 bits has.
bool has_long_number(std::string_view line) {
  constexpr int kDigits = 19;
  return !std::ranges::search_n(line, kDigits, true, {}, [](char c) {
            return c >= '0' && c <= '9';
          }).empty();
}

}  // namespace

RecordReader::RecordReader(const Context& context, Chunks chunks, const std::filesystem::path& path,
                           const TextReaderOptions& options)
    : context_(context),
      lines_(context, std::move(chunks),
             path == "-" ? "standard input" : fmt::format("`{}`", path.string())),
      format_(format_of(path, options)),
      field_(options.field.empty() ? "text" : options.field),
      table_(field_, options.keep,
             format_ == TextFormat::tabs || is_tab_separated(path) ? '\t' : ',',
             format_ != TextFormat::tabs),
      keep_(options.keep) {}

bool RecordReader::is_table() const {
  return format_ == TextFormat::csv || format_ == TextFormat::tabs;
}

const std::string& RecordReader::label() const { return is_table() ? table_.label() : label_; }

std::string RecordReader::kept() const {
  std::string members;
  for (std::size_t i = 0; i < keep_.size(); ++i) {
    members += fmt::format("{}{}:{}", i == 0 ? "{" : ",", dump_json(keep_[i]),
                           dump_json(is_table() ? Json(table_.kept().at(i)) : kept_.at(i)));
  }
  return members.empty() ? members : members + '}';
}

void RecordReader::keep_fields(const Json& record, std::string_view line) {
  kept_.clear();
  for (const std::string& name : keep_) {
    const Json& value = kept_.emplace_back(member(record, name));
    // The parser rounds an integer of over 64 bits, and that may be an id.
    if (value.is_number_float() && std::abs(value.get<double>()) >= 0x1p63 &&
        has_long_number(line)) {
      lines_.reject(fmt::format("its `{}` is too large a number to be copied exactly", name),
                    "write it as a string");
    }
    if (record.contains(name) || std::exchange(noted_missing_, true)) continue;
    context_.log(
        LogLevel::warning,
        fmt::format("line {} has no `{}`, which is kept as null; later ones are not reported",
                    lines_.number(), name));
  }
}

std::string RecordReader::read_json(const std::string& line) {
  constexpr const char* kHint =
      "write one JSON string or object a line (`jq -c '.[]'` does that for an array), or pass "
      "`--input-format text` or `csv`";
  Json record;
  try {
    record = parse_json(line);
  } catch (const Json::exception& error) {
    lines_.reject(fmt::format("it is not JSON: {}", explain(error)), kHint);
  }
  keep_fields(record, line);
  if (record.is_string()) return record;
  if (!record.is_object()) lines_.reject(fmt::format("it is a JSON {}", record.type_name()), kHint);
  label_ = label_in(record);
  const Json& value = member(record, field_);
  if (value.is_string()) return value;

  std::vector<std::string> keys;
  for (const auto& item : record.items()) keys.push_back(item.key());
  lines_.reject(record.contains(field_)
                    ? fmt::format("its `{}` is {}, not a string", field_, value.type_name())
                    : fmt::format("it has no `{}`, only {}", field_, quoted_list(keys)),
                "name the member that holds the text with `--field`; to take each line as it is, "
                "pass `--input-format text`");
}

void RecordReader::detect_format(const std::string& line) {
  if (lines_.number() == 1 && starts_like_json(line)) {
    format_ = TextFormat::jsonl;
  } else if (is_json_record(line)) {
    lines_.reject("it is a JSON object, and the lines before it are plain text",
                  "pass `--input-format jsonl`, or `--input-format text` to keep its braces");
  }
}

std::optional<std::string> RecordReader::next() {
  if (is_table()) return table_.next(lines_);
  label_.clear();
  while (auto line = lines_.next()) {
    if (!format_) detect_format(*line);
    const bool blank = trim(*line).empty();
    if (format_ == TextFormat::jsonl) {
      if (blank) continue;
      return read_json(*line);
    }
    if (!keep_.empty()) {
      lines_.reject("it is plain text, which has no fields to keep",
                    "pass `--input-format jsonl` or `csv`, or leave out `--keep`");
    }
    lines_.end_row();
    if (blank) lines_.note_empty("is blank", lines_.number());
    return line;
  }
  return std::nullopt;
}

struct TextReader::Impl : RecordReader {
  using RecordReader::RecordReader;
};

TextReader::TextReader(const Context& context, const std::filesystem::path& path,
                       const TextReaderOptions& options)
    : impl_(std::make_shared<Impl>(context, chunks_of(context, path), path, options)) {}

std::optional<std::string> TextReader::next() { return impl_->next(); }

const std::string& TextReader::label() const { return impl_->label(); }

std::string TextReader::kept() const { return impl_->kept(); }

}  // namespace ortune
