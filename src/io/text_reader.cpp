#include <fmt/format.h>

#include <utility>

#include "base/json.h"
#include "io/extension.h"
#include "io/line_reader.h"
#include "io/table_reader.h"
#include "ortune/io.h"

namespace ortune {
namespace {

TextFormat format_of(const std::filesystem::path& path, const TextReaderOptions& options) {
  if (options.format) return *options.format;
  const std::string extension = extension_of(path);
  if (extension == ".csv" || extension == ".tsv") return TextFormat::csv;
  const bool json = extension == ".jsonl" || extension == ".ndjson" || extension == ".json";
  return json || !options.field.empty() ? TextFormat::jsonl : TextFormat::text;
}

}  // namespace

struct TextReader::Impl {
  [[nodiscard]] std::string text_in(const std::string& line) const {
    Json record;
    try {
      record = parse_json(line);
    } catch (const Json::exception& error) {
      lines.reject(fmt::format("it is not JSON: {}", explain(error)),
                   "write one JSON string or object a line (`jq -c '.[]'` does that for an "
                   "array), or pass `--input-format text`");
    }
    if (record.is_string()) return record;
    const Json& value = member(record, field);
    if (value.is_string()) return value;

    if (!record.is_object()) {
      lines.reject(fmt::format("it is a JSON {}", record.type_name()),
                   "write one JSON string or object a line (`jq -c '.[]'` does that for an array)");
    }
    std::vector<std::string> keys;
    for (const auto& item : record.items()) keys.push_back(item.key());
    lines.reject(record.contains(field)
                     ? fmt::format("its `{}` is {}, not a string", field, value.type_name())
                     : fmt::format("it has no `{}`, only {}", field, quoted_list(keys)),
                 "name the member that holds the text with `--field`");
  }

  Context context;
  LineReader lines;
  TextFormat format;
  std::string field;
  TableReader table;
  bool guessed;  ///< The format is a guess that the first line has yet to bear out.
};

TextReader::TextReader(const Context& context, const std::filesystem::path& path,
                       const TextReaderOptions& options)
    : impl_(std::make_shared<Impl>(
          Impl{.context = context,
               .lines = LineReader(context, path),
               .format = format_of(path, options),
               .field = options.field.empty() ? "text" : options.field,
               .table = TableReader(options.field, extension_of(path) == ".tsv" ? '\t' : ','),
               .guessed = !options.format})) {}

std::optional<std::string> TextReader::next() {
  if (impl_->format == TextFormat::csv) return impl_->table.next(impl_->lines);
  while (auto line = impl_->lines.next()) {
    if (impl_->format == TextFormat::jsonl) {
      if (trim(*line).empty()) continue;
      return impl_->text_in(*line);
    }
    if (std::exchange(impl_->guessed, false) && line->starts_with('{') && Json::accept(*line)) {
      impl_->context.log(LogLevel::warning,
                         fmt::format("{} looks like JSON Lines, but is read as plain text; pass "
                                     "`--input-format jsonl` if it is",
                                     impl_->lines.name()));
    }
    if (trim(*line).empty()) impl_->lines.doubt_blank();
    return line;
  }
  return std::nullopt;
}

}  // namespace ortune
