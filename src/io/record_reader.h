#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "io/line_reader.h"
#include "io/table_reader.h"
#include "ortune/io.h"

namespace ortune {

/// What TextReader does, on bytes from anywhere. `path` only names them.
class RecordReader {
 public:
  RecordReader(const Context& context, Chunks chunks, const std::filesystem::path& path,
               const TextReaderOptions& options);

  std::optional<std::string> next();

 private:
  [[nodiscard]] std::string text_in(const std::string& line) const;
  void settle_format(const std::string& line);

  LineReader lines_;
  std::optional<TextFormat> format_;  ///< Unset for plain text that nothing says is that.
  std::string field_;
  TableReader table_;
};

}  // namespace ortune
