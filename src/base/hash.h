#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

namespace ortune {

/// XXH3-128 over a sequence of parts, for cache keys. The boundaries between parts affect the hash.
/// Saved plans are looked up by these hashes, so the algorithm must never change.
class Hasher {
 public:
  Hasher();
  Hasher& add(std::string_view part);
  /// The same as add() with the file's content, in constant memory.
  Hasher& add_file(const std::filesystem::path& path);
  /// 32 hexadecimal digits.
  [[nodiscard]] std::string hex() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace ortune
