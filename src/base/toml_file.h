#pragma once

#include <toml++/toml.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/error.h"

namespace ortune {

/// A parsed TOML file, whose mistakes are reported with its path and their line.
class TomlFile {
 public:
  /// `hint` is the default hint for errors.
  TomlFile(std::filesystem::path path, ErrorCode code, std::string hint);

  [[nodiscard]] const toml::table& root() const { return root_; }

  [[noreturn]] void reject(const toml::node& where, std::string_view problem,
                           const std::string& hint = {}) const;
  void allow_only(const toml::table& table, const std::vector<std::string_view>& keys) const;

  /// These throw if the value has another type. The error calls the value `name`.
  [[nodiscard]] const toml::table& table(const toml::node& value, std::string_view name) const;
  [[nodiscard]] const toml::array& array(const toml::node& value, std::string_view name) const;
  [[nodiscard]] std::string text(const toml::node& value, std::string_view name) const;

 private:
  [[noreturn]] void reject_at(const toml::source_region& where, std::string_view problem,
                              const std::string& hint) const;

  std::filesystem::path path_;
  ErrorCode code_;
  std::string hint_;
  toml::table root_;
};

}  // namespace ortune
