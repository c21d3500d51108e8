#include "runtimes/binary/bytes.h"

namespace ortune {
namespace {

const char* mach_o_platform(std::uint64_t processor) {
  if (processor == 0x01000007) return "macos-x64";
  return processor == 0x0100000C ? "macos-arm64" : "another processor";
}

void read_mach_o_symbols(Bytes file, Bytes command, Binary& binary) {
  constexpr std::uint64_t kDefinedAndExternal = 0x0F;
  const Bytes symbols = file.part(command.u32(8), command.u32(12) * 16);
  const Bytes names = file.part(command.u32(16), command.u32(20));
  for (std::uint64_t at = 0; at < symbols.size(); at += 16) {
    // C names get an underscore in front.
    if (symbols.u8(at + 4) == kDefinedAndExternal) {
      binary.exports.insert(names.text(symbols.u32(at) + 1));
    }
  }
}

std::optional<Binary> parse_thin(Bytes file) {
  constexpr std::uint64_t kMagic = 0xFEEDFACF;
  constexpr std::uint64_t kLibrary = 6;
  constexpr std::uint64_t kBundle = 8;
  constexpr std::uint64_t kSymbols = 0x2;
  constexpr std::uint64_t kNeeded = 0xC;
  constexpr std::uint64_t kOwnName = 0xD;
  constexpr std::uint64_t kRunPath = 0x8000001C;
  if (file.u32(0) != kMagic) return std::nullopt;
  if (file.u32(12) != kLibrary && file.u32(12) != kBundle) return std::nullopt;

  Binary binary{.format = "Mach-O", .platforms = {mach_o_platform(file.u32(4))}};
  for (Bytes rest = file.part(32, file.u32(20)); rest.size() > 0; rest = rest.from(rest.u32(4))) {
    const Bytes command = rest.part(0, rest.u32(4));
    const std::uint64_t type = command.u32(0);
    if (type == kSymbols) read_mach_o_symbols(file, command, binary);
    if (type == kNeeded) binary.needed.push_back(command.text(command.u32(8)));
    if (type == kOwnName) binary.soname = command.text(command.u32(8));
    if (type == kRunPath) binary.run_paths.push_back(command.text(command.u32(8)));
  }
  return binary;
}

}  // namespace

std::optional<Binary> parse_mach_o(Bytes file) {
  constexpr std::uint64_t kUniversal = 0xCAFEBABE;
  constexpr std::uint64_t kMostSlices = 16;
  if (file.big_u32(0) != kUniversal) return parse_thin(file);
  if (file.big_u32(4) > kMostSlices) return std::nullopt;  // Java classes share the magic.

  std::optional<Binary> all;
  for (std::uint64_t i = 0; i < file.big_u32(4); ++i) {
    const Bytes entry = file.from(8 + (i * 20));
    const auto slice = parse_thin(file.part(entry.big_u32(8), entry.big_u32(12)));
    if (!slice) return std::nullopt;
    if (!all) {
      all = slice;
      continue;
    }
    all->platforms.push_back(slice->platforms[0]);
    std::erase_if(all->exports, [&](const auto& name) { return !slice->exports.contains(name); });
  }
  return all;
}

}  // namespace ortune
