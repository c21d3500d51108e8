#include "runtimes/binary/binary.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/platform/file.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "ortune/error.h"
#include "runtimes/binary/bytes.h"

namespace ortune {

std::optional<Binary> parse_binary(std::string_view content) {
  try {
    for (const auto parse : {parse_elf, parse_mach_o, parse_pe}) {
      if (auto binary = parse(Bytes(content))) return binary;
    }
    return std::nullopt;
  } catch (const std::out_of_range&) {
    return std::nullopt;
  }
}

std::optional<Binary> read_binary(const std::filesystem::path& path) {
  try {
    return parse_binary(platform::MappedFile(path).content());
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool is_library_for(const std::filesystem::path& path, std::string_view platform) {
  const auto binary = read_binary(path);
  return binary && std::ranges::count(binary->platforms, platform) > 0;
}

bool is_library_name(std::string_view name) {
  if (const std::size_t so = name.rfind(".so."); so != std::string_view::npos) {
    return name.find_first_not_of("0123456789.", so + 3) == std::string_view::npos;
  }
  return name.ends_with(".so") || name.ends_with(".dylib") || ascii_lower(name).ends_with(".dll");
}

std::string library_stem(std::string_view name) {
  name.remove_prefix(name.rfind('/') + 1);
  const bool windows = ascii_lower(name).ends_with(".dll");
  if (!windows && name.starts_with("lib")) name.remove_prefix(3);
  name = name.substr(0, name.find('.'));
  if (windows && contains(name, "_")) {
    name = name.substr(0, name.find_last_not_of("0123456789_") + 1);
  }
  return std::string(name);
}

std::string library_name(std::string_view stem, std::string_view platform) {
  if (platform.starts_with("windows")) return fmt::format("{}.dll", stem);
  return fmt::format("lib{}.{}", stem, platform.starts_with("macos") ? "dylib" : "so");
}

int cuda_major_of(const Binary& binary) {
  for (const std::string& name : binary.needed) {
    const std::string stem = library_stem(name);
    if (stem != "cudart" && stem != "cublas") continue;
    const std::size_t mark = name.rfind(contains(name, ".so.") ? '.' : '_');
    const std::vector<int> numbers = version_numbers(std::string_view(name).substr(mark + 1));
    if (!numbers.empty()) return numbers[0];
  }
  return 0;
}

}  // namespace ortune
