#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

#include "base/endian.h"
#include "runtimes/binary/binary.h"

namespace ortune {

/// A part of a file. Reading past its end throws std::out_of_range.
class Bytes {
 public:
  explicit Bytes(std::string_view content) : content_(content) {}

  [[nodiscard]] std::uint64_t size() const { return content_.size(); }

  [[nodiscard]] Bytes from(std::uint64_t offset) const { return Bytes(content_.substr(offset)); }

  [[nodiscard]] Bytes part(std::uint64_t offset, std::uint64_t size) const {
    const std::string_view cut = content_.substr(offset, size);
    if (cut.size() != size) throw std::out_of_range("cut short");
    return Bytes(cut);
  }

  [[nodiscard]] std::uint64_t u8(std::uint64_t offset) const { return little(offset, 1); }
  [[nodiscard]] std::uint64_t u16(std::uint64_t offset) const { return little(offset, 2); }
  [[nodiscard]] std::uint64_t u32(std::uint64_t offset) const { return little(offset, 4); }
  [[nodiscard]] std::uint64_t u64(std::uint64_t offset) const { return little(offset, 8); }

  [[nodiscard]] std::uint64_t big_u32(std::uint64_t offset) const {
    return big_endian(part(offset, 4).content_);
  }

  /// Up to the next zero byte.
  [[nodiscard]] std::string text(std::uint64_t offset) const {
    constexpr std::size_t kLongest = 4096;
    const std::string_view rest = content_.substr(offset, kLongest);
    return std::string(rest.substr(0, rest.find('\0')));
  }

 private:
  [[nodiscard]] std::uint64_t little(std::uint64_t offset, unsigned width) const {
    return little_endian(part(offset, width).content_);
  }

  std::string_view content_;
};

std::optional<Binary> parse_elf(Bytes file);
std::optional<Binary> parse_mach_o(Bytes file);
std::optional<Binary> parse_pe(Bytes file);

}  // namespace ortune
