#include "runtimes/binary/bytes.h"

namespace ortune {
namespace {

constexpr std::uint64_t kPeSectionSize = 40;

const char* pe_platform(std::uint64_t machine) {
  if (machine == 0x8664) return "windows-x64";
  return machine == 0xAA64 ? "windows-arm64" : "another processor";
}

/// Maps virtual addresses, which the PE tables use, to places in the file.
struct Image {
  [[nodiscard]] Bytes at(std::uint64_t address) const {
    for (std::uint64_t offset = 0;; offset += kPeSectionSize) {
      const Bytes section = sections.part(offset, kPeSectionSize);
      const Bytes content = file.part(section.u32(20), section.u32(16));
      const std::uint64_t start = section.u32(12);
      if (address >= start && address - start < content.size()) {
        return content.from(address - start);
      }
    }
  }

  Bytes file;
  Bytes sections;
};

void read_exports(const Image& image, Bytes table, Binary& binary) {
  for (std::uint64_t i = 0; i < table.u32(24); ++i) {
    binary.exports.insert(image.at(image.at(table.u32(32)).u32(i * 4)).text(0));
  }
}

}  // namespace

std::optional<Binary> parse_pe(Bytes file) {
  constexpr std::uint64_t kDosMagic = 0x5A4D;
  constexpr std::uint64_t kMagic = 0x4550;
  constexpr std::uint64_t kLibraryFlag = 0x2000;
  constexpr std::uint64_t k64Bits = 0x20B;
  if (file.u16(0) != kDosMagic) return std::nullopt;
  const Bytes header = file.from(file.u32(0x3C));
  if (header.u32(0) != kMagic || (header.u16(22) & kLibraryFlag) == 0) return std::nullopt;

  Binary binary{.format = "PE", .platforms = {pe_platform(header.u16(4))}};
  const Bytes details = header.part(24, header.u16(20));
  if (details.u16(0) != k64Bits) return binary;
  const Image image{.file = file,
                    .sections = header.part(24 + details.size(), header.u16(6) * kPeSectionSize)};
  if (const std::uint64_t exports = details.u32(112)) {
    read_exports(image, image.at(exports), binary);
  }
  if (const std::uint64_t imports = details.u32(120)) {
    for (Bytes entry = image.at(imports); entry.u32(12) != 0; entry = entry.from(20)) {
      binary.needed.push_back(image.at(entry.u32(12)).text(0));
    }
  }
  return binary;
}

}  // namespace ortune
