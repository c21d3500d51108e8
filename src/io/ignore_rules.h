#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

namespace ortune {

/// The patterns of one .gitignore.
class IgnoreRules {
 public:
  /// As in git, a pattern that is not valid matches nothing.
  explicit IgnoreRules(std::string_view text);

  /// Whether the last pattern that matches ignores `path`, or takes it back; nothing if none does.
  /// `path` starts in the folder of the .gitignore, and has `/` between its names.
  [[nodiscard]] std::optional<bool> ignores(std::string_view path, bool is_folder) const;

 private:
  struct Rule;

  std::vector<std::shared_ptr<const Rule>> rules_;
};

}  // namespace ortune
