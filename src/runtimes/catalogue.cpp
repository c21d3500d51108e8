#include "runtimes/catalogue.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "base/version_number.h"

namespace ortune {
namespace {

// NOLINTNEXTLINE(*-avoid-c-arrays): the compiler counts the rows.
constexpr CatalogueEntry kEntries[] = {
#include "runtimes/catalogue.inc"
};

}  // namespace

RuntimeBuild CatalogueEntry::build() const {
  return {.flavour = std::string(flavour),
          .version = std::string(version),
          .platform = std::string(platform),
          .origin = std::string(file),
          .sha256 = std::string(sha256)};
}

bool CatalogueEntry::installable() const {
  return !flavour.starts_with("cuda") || !is_older(version, kOldestRuntime);
}

std::string CatalogueEntry::least_system() const {
  // The tags look like `manylinux_2_27_x86_64` and `macosx_14_0_arm64`.
  for (const std::string& tag : split(file.substr(file.rfind('-') + 1), '.')) {
    const std::vector<std::string> words = split(tag, '_');
    if (words[0] == "manylinux" || words[0] == "macosx") {
      return fmt::format("{}.{}", words[1], words[2]);
    }
  }
  return {};
}

std::span<const CatalogueEntry> catalogue() { return kEntries; }

const CatalogueEntry* find_entry(const RuntimeSpec& spec, std::string_view platform) {
  const CatalogueEntry* newest = nullptr;
  for (const CatalogueEntry& entry : kEntries) {
    if (entry.platform != platform || entry.flavour != spec.flavour) continue;
    if (entry.installable() && spec.matches(entry.build())) newest = &entry;
  }
  return newest;
}

const CatalogueEntry* find_entry(const RuntimeBuild& build) {
  const CatalogueEntry* entry = find_entry({build.flavour, build.version}, build.platform);
  return entry != nullptr && entry->sha256 == build.sha256 ? entry : nullptr;
}

std::vector<RuntimeInfo> available_runtimes(std::string_view platform) {
  const std::string wanted = canonical_platform(platform);
  std::vector<RuntimeInfo> available;
  for (const CatalogueEntry& entry : kEntries) {
    if (entry.platform != wanted || !entry.installable()) continue;
    available.push_back({.build = entry.build(), .trust = Trust::catalogue, .bytes = entry.size});
  }
  return available;
}

}  // namespace ortune
