#pragma once

#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/strings.h"

namespace ortune {

/// A read-only array that owns its elements or views a serialised buffer. Copies share them.
template <class T>
class Table : public std::span<const T> {
  static_assert(std::is_trivially_copyable_v<T> && alignof(T) <= sizeof(std::uint64_t));

 public:
  Table() = default;
  explicit Table(std::vector<T> elements)
      : Table(std::make_shared<const std::vector<T>>(std::move(elements))) {}

  /// Serialises the array for take(). The format is not portable between architectures.
  void append_to(std::string& bytes) const {
    const std::uint64_t count = this->size();
    bytes += text_of(std::as_bytes(std::span(&count, 1)));
    bytes += text_of(std::as_bytes(std::span<const T>(*this)));
    bytes.resize(padded(bytes.size()));
  }

  /// Views the table at the front of `bytes`, and advances past it. `bytes` must be aligned,
  /// already validated, and kept alive by `owner`.
  static Table take(std::string_view& bytes, std::shared_ptr<const void> owner) {
    std::uint64_t count = 0;
    std::memcpy(&count, bytes.data(), sizeof count);
    bytes.remove_prefix(sizeof count);
    Table table({reinterpret_cast<const T*>(bytes.data()), count}, std::move(owner));
    bytes.remove_prefix(padded(table.size_bytes()));
    return table;
  }

 private:
  static std::size_t padded(std::size_t bytes) { return (bytes + 7) / 8 * 8; }

  explicit Table(const std::shared_ptr<const std::vector<T>>& owned) : Table(*owned, owned) {}
  Table(std::span<const T> elements, std::shared_ptr<const void> owner)
      : std::span<const T>(elements), owner_(std::move(owner)) {}

  std::shared_ptr<const void> owner_;
};

}  // namespace ortune
