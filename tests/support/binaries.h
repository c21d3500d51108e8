#pragma once

// Shared libraries with tables but no code, for the readers that never load one.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/platform/system.h"

namespace ortune::test {

struct Tables {
  std::string soname;
  std::vector<std::string> needed;
  std::vector<std::string> exports;
  std::string run_path;
  bool arm = platform::name().ends_with("arm64");
};

/// Writes a little-endian number, and makes room for it.
inline void put(std::string& bytes, std::size_t at, std::uint64_t value, unsigned width) {
  if (bytes.size() < at + width) bytes.resize(at + width);
  for (unsigned i = 0; i < width; ++i) bytes[at + i] = static_cast<char>(value >> (8U * i));
}

inline void append(std::string& bytes, std::uint64_t value, unsigned width) {
  put(bytes, bytes.size(), value, width);
}

/// Returns where it starts.
inline std::size_t append_text(std::string& bytes, std::string_view text) {
  const std::size_t start = bytes.size();
  bytes.append(text).push_back('\0');
  return start;
}

inline std::string elf(const Tables& tables) {
  std::string names(1, '\0');
  std::string dynamic;
  std::string symbols;
  const auto tag = [&](std::uint64_t kind, const std::string& text) {
    append(dynamic, kind, 8);
    append(dynamic, append_text(names, text), 8);
  };
  for (const std::string& each : tables.needed) tag(1, each);
  tag(14, tables.soname);
  if (!tables.run_path.empty()) tag(29, tables.run_path);
  for (const std::string& each : tables.exports) {
    append(symbols, append_text(names, each), 4);
    append(symbols, 0x00010012, 4);  // A global function in section 1.
    symbols.append(16, '\0');
  }

  std::string file = "\177ELF\2\1";
  put(file, 16, 3, 2);
  put(file, 18, tables.arm ? 183 : 62, 2);
  put(file, 60, 3, 4);
  std::string sections;
  const auto section = [&](std::uint64_t type, const std::string& content) {
    const std::size_t at = sections.size();
    put(sections, at + 4, type, 4);
    put(sections, at + 24, file.size(), 8);
    put(sections, at + 32, content.size(), 8);
    sections.resize(at + 64);
    file += content;
  };
  section(3, names);
  section(6, dynamic);
  section(11, symbols);
  put(file, 40, file.size(), 8);
  return file + sections;
}

inline std::string mach_o(const Tables& tables) {
  std::string commands;
  const auto command = [&](std::uint64_t type, const std::string& text) {
    append(commands, type, 4);
    append(commands, 12 + text.size() + 1, 4);
    append(commands, 12, 4);
    append_text(commands, text);
  };
  command(0xD, tables.soname);
  for (const std::string& each : tables.needed) command(0xC, each);
  std::string names;
  std::string symbols;
  for (const std::string& each : tables.exports) {
    append(symbols, append_text(names, "_" + each), 4);
    append(symbols, 0x0F, 4);
    append(symbols, 0, 8);
  }
  const std::size_t end = 32 + commands.size() + 24;
  for (const std::size_t word : std::vector<std::size_t>{2, 24, end, tables.exports.size(),
                                                         end + symbols.size(), names.size()}) {
    append(commands, word, 4);
  }

  std::string file;
  put(file, 0, 0xFEEDFACF, 4);
  put(file, 4, tables.arm ? 0x0100000C : 0x01000007, 4);
  put(file, 12, 6, 4);
  put(file, 20, commands.size(), 4);
  file.resize(32);
  return file + commands + symbols + names;
}

inline std::string universal(const std::vector<std::string>& slices) {
  std::string header;
  std::string content;
  const auto big = [&](std::size_t value) {
    for (const unsigned shift : {24U, 16U, 8U, 0U}) append(header, value >> shift, 1);
  };
  big(0xCAFEBABE);
  big(slices.size());
  for (const std::string& slice : slices) {
    header.append(8, '\0');
    big(8 + (20 * slices.size()) + content.size());
    big(slice.size());
    big(0);
    content += slice;
  }
  return header + content;
}

inline std::string pe(const Tables& tables) {
  constexpr std::size_t kAddress = 0x1000;  // Of the one section, in memory.
  constexpr std::size_t kImports = 40;
  const std::size_t pointers = kImports + (20 * (tables.needed.size() + 1));
  std::string section(pointers + (4 * tables.exports.size()), '\0');
  put(section, 24, tables.exports.size(), 4);
  put(section, 32, kAddress + pointers, 4);
  for (std::size_t i = 0; i < tables.exports.size(); ++i) {
    put(section, pointers + (4 * i), kAddress + append_text(section, tables.exports[i]), 4);
  }
  for (std::size_t i = 0; i < tables.needed.size(); ++i) {
    put(section, kImports + (20 * i) + 12, kAddress + append_text(section, tables.needed[i]), 4);
  }

  std::string file = "MZ";
  put(file, 0x3C, 64, 4);
  put(file, 64, 0x4550, 4);
  put(file, 68, tables.arm ? 0xAA64 : 0x8664, 2);
  put(file, 70, 1, 2);
  put(file, 84, 128, 2);
  put(file, 86, 0x2000, 2);
  put(file, 88, 0x20B, 2);
  put(file, 200, kAddress, 4);
  put(file, 208, kAddress + kImports, 4);
  put(file, 228, kAddress, 4);
  put(file, 232, section.size(), 4);
  put(file, 236, 256, 4);
  file.resize(256);
  return file + section;
}

}  // namespace ortune::test
