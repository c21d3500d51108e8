#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/json.h"
#include "convert/convert.h"

namespace ortune {

/// The code in python/, unpacked into a folder where it does all of its work.
class Exporter {
 public:
  /// The text of requirements.txt.
  static std::string_view pins();

  Exporter(const Context& context, std::filesystem::path folder, std::string model,
           const ConvertOptions& options);

  /// Where it looks for the model, and where it writes the export.
  [[nodiscard]] std::filesystem::path source() const { return folder_ / "source"; }
  [[nodiscard]] std::filesystem::path output() const { return folder_ / "output"; }

  /// Runs an action of main.py, and returns its answer or throws its error. The code is `crashed`
  /// if `python` gave neither. With `packages`, it sees no other packages than those in that
  /// folder.
  [[nodiscard]] Json run(const std::string& python, const std::string& action,
                         const std::filesystem::path& packages = {}) const;

 private:
  const Context& context_;
  std::filesystem::path folder_;
  std::string model_;
};

}  // namespace ortune
