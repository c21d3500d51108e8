#include "base/strings.h"
#include "runtimes/binary/bytes.h"

namespace ortune {
namespace {

constexpr std::uint64_t kSectionSize = 64;

const char* platform_of(std::uint64_t machine) {
  if (machine == 62) return "linux-x64";
  return machine == 183 ? "linux-arm64" : "another processor";
}

Bytes content_of(Bytes file, Bytes section) { return file.part(section.u64(24), section.u64(32)); }

void read_dynamic(Bytes entries, Bytes names, Binary& binary) {
  constexpr std::uint64_t kNeeded = 1;
  constexpr std::uint64_t kSoname = 14;
  constexpr std::uint64_t kRpath = 15;
  constexpr std::uint64_t kRunpath = 29;
  for (std::uint64_t at = 0; at < entries.size(); at += 16) {
    const std::uint64_t tag = entries.u64(at);
    if (tag == kNeeded) binary.needed.push_back(names.text(entries.u64(at + 8)));
    if (tag == kSoname) binary.soname = names.text(entries.u64(at + 8));
    if (tag == kRpath || tag == kRunpath) {
      binary.run_paths = split(names.text(entries.u64(at + 8)), ':');
    }
  }
}

void read_symbols(Bytes symbols, Bytes names, Binary& binary) {
  for (std::uint64_t at = 0; at < symbols.size(); at += 24) {
    const bool defined = symbols.u16(at + 6) != 0;
    const bool local = symbols.u8(at + 4) >> 4U == 0;
    if (defined && !local) binary.exports.insert(names.text(symbols.u32(at)));
  }
}

}  // namespace

std::optional<Binary> parse_elf(Bytes file) {
  constexpr std::uint64_t kMagic = 0x7F454C46;
  constexpr std::uint64_t kLittle64 = 0x0102;
  constexpr std::uint64_t kSharedObject = 3;
  constexpr std::uint64_t kDynamic = 6;
  constexpr std::uint64_t kDynamicSymbols = 11;
  if (file.big_u32(0) != kMagic) return std::nullopt;
  if (file.u16(4) != kLittle64) return Binary{.format = "ELF", .platforms = {platform_of(0)}};
  if (file.u16(16) != kSharedObject) return std::nullopt;

  Binary binary{.format = "ELF", .platforms = {platform_of(file.u16(18))}};
  const Bytes sections = file.part(file.u64(40), file.u16(60) * kSectionSize);
  for (std::uint64_t at = 0; at < sections.size(); at += kSectionSize) {
    const Bytes section = sections.from(at);
    const std::uint64_t type = section.u32(4);
    if (type != kDynamic && type != kDynamicSymbols) continue;
    const Bytes names = content_of(file, sections.from(section.u32(40) * kSectionSize));
    (type == kDynamic ? read_dynamic : read_symbols)(content_of(file, section), names, binary);
  }
  return binary;
}

}  // namespace ortune
