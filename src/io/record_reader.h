#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/json.h"
#include "io/line_reader.h"
#include "io/table_reader.h"
#include "ortune/io.h"

namespace ortune {

/// Implements TextReader for bytes from any source. `path` gives only the name and extension.
class RecordReader {
 public:
  RecordReader(const Context& context, Chunks chunks, const std::filesystem::path& path,
               const TextReaderOptions& options);

  std::optional<std::string> next();
  [[nodiscard]] const std::string& label() const;
  [[nodiscard]] std::string kept() const;

 private:
  [[nodiscard]] bool is_table() const;
  /// Returns its text, and keeps its label.
  std::string read_json(const std::string& line);
  void keep_fields(const Json& record, std::string_view line);
  void detect_format(const std::string& line);

  Context context_;
  LineReader lines_;
  std::optional<TextFormat> format_;  ///< Unset while plain text is only assumed.
  std::string field_;
  TableReader table_;
  std::string label_;
  std::vector<std::string> keep_;
  std::vector<Json> kept_;  ///< A value for each of `keep_`.
  bool noted_missing_ = false;
};

}  // namespace ortune
