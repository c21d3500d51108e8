#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ortune/context.h"

namespace ortune {

struct Memo {
  std::string_view content;  ///< Aligned to 8 bytes.
  std::shared_ptr<const void> owner;
};

/// A disk cache of small results that shorten start-up. A lost or damaged one is just recomputed.
class Memos {
 public:
  /// Keeps nothing.
  Memos() = default;
  explicit Memos(const Context& context);

  [[nodiscard]] bool keeps_any() const { return !folder_.empty(); }

  /// `key` must come from Hasher::hex().
  [[nodiscard]] std::optional<Memo> find(const std::string& key) const;
  void keep(const std::string& key, std::string_view content) const;
  void forget(const std::string& key) const;

 private:
  std::filesystem::path folder_;
};

}  // namespace ortune
