#include "runtimes/build.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "base/names.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr auto kPlatforms = std::to_array<std::string_view>(
    {"linux-x64", "linux-arm64", "macos-arm64", "macos-x64", "windows-x64", "windows-arm64"});

constexpr std::string_view kDigits = "0123456789";

bool is_name(std::string_view text) {
  constexpr std::string_view kAllowed = "abcdefghijklmnopqrstuvwxyz0123456789._+-";
  return !text.empty() && text.size() <= 64 && text.find_first_of("._+-") != 0 &&
         text.find_first_not_of(kAllowed) == std::string_view::npos;
}

bool is_version(std::string_view text) { return is_name(text) && text.find_first_of(kDigits) == 0; }

bool is_flavour(std::string_view text) { return is_name(text) && !is_version(text); }

bool is_capability(std::string_view text) {
  return text.size() >= 3 && text.size() <= 4 &&
         text.find_first_not_of(kDigits) == text.size() - 2 && text.rfind('.') == text.size() - 2 &&
         contains(kDigits, text.substr(text.size() - 1));
}

std::string_view usual_spelling(std::string_view word) {
  if (word == "osx" || word == "darwin" || word == "mac") return "macos";
  if (word == "win") return "windows";
  if (word == "x86_64" || word == "amd64" || word == "64") return "x64";
  return word == "aarch64" ? "arm64" : word;
}

}  // namespace

std::string_view to_string(RuntimeKind kind) noexcept {
  return name_at(kind, {"runtime", "plugin", "library"});
}

std::string_view to_string(RuntimeSource source) noexcept {
  return name_at(source, {"wheel", "release", "url", "path", "system"});
}

std::string_view to_string(Trust trust) noexcept {
  return name_at(trust, {"catalogue", "given", "first_use"});
}

std::string RuntimeBuild::id() const { return version.empty() ? flavour : flavour + "@" + version; }

RuntimeKind RuntimeBuild::kind() const {
  if (flavour.starts_with("plugin-")) return RuntimeKind::plugin;
  const bool tensorrt = flavour.starts_with("tensorrt-") && flavour.ends_with("-libs");
  return tensorrt || flavour.starts_with("nvidia-") ? RuntimeKind::library : RuntimeKind::runtime;
}

RuntimeSpec RuntimeSpec::parse(std::string_view text) {
  if (text.empty()) return {};
  std::string lower = ascii_lower(text);
  if (is_version(lower) || lower == "latest") lower = fmt::format("{}@{}", kDefaultFlavour, lower);
  const std::size_t at = lower.find('@');
  RuntimeSpec spec{.flavour = lower.substr(0, at)};
  if (at != std::string::npos) spec.version = lower.substr(at + 1);
  if (spec.version.starts_with('v')) spec.version.erase(0, 1);
  spec.latest = spec.version == "latest";
  if (spec.latest) spec.version.clear();
  if (!is_flavour(spec.flavour) ||
      (at != std::string::npos && !spec.latest && !is_version(spec.version))) {
    throw Error(ErrorCode::invalid_argument, fmt::format("`{}` does not name a runtime", text),
                "a name is FLAVOUR or FLAVOUR@VERSION, of letters, digits, dots and dashes",
                "for example `cpu@1.24` or `cuda13`; a file or URL goes after `--from`");
  }
  return spec;
}

bool RuntimeSpec::matches(const RuntimeBuild& build) const {
  return (flavour.empty() || flavour == build.flavour) &&
         (version.empty() || version == build.version || build.version.starts_with(version + "."));
}

std::string RuntimeSpec::text() const { return RuntimeBuild{flavour, version}.id(); }

std::string canonical_platform(std::string_view name) {
  if (name.empty()) return std::string(platform::name());
  const std::vector<std::string> words = split(ascii_lower(name), '-');
  if (words.size() == 2) {
    std::string usual = fmt::format("{}-{}", usual_spelling(words[0]), usual_spelling(words[1]));
    if (std::ranges::count(kPlatforms, usual) > 0) return usual;
  }
  throw Error(ErrorCode::invalid_argument, fmt::format("there is no platform `{}`", name),
              "a platform is a system and a processor",
              fmt::format("use one of {}", fmt::join(kPlatforms, ", ")));
}

std::string canonical_capability(std::string_view text) {
  std::string number(trim(text.substr(text.starts_with("sm_") ? 3 : 0)));
  if (number.size() >= 2 && !contains(number, ".")) number.insert(number.size() - 1, ".");
  if (is_capability(number)) return number;
  throw Error(ErrorCode::invalid_argument, "the compute capability is not valid",
              fmt::format("it is `{}`", text), "write it like `6.1` or `sm_61`");
}

std::string problem_with(const RuntimeBuild& build) {
  if (!is_flavour(build.flavour)) return fmt::format("`{}` is not a flavour", build.flavour);
  if (!is_version(build.version)) return fmt::format("`{}` is not a version", build.version);
  if (std::ranges::count(kPlatforms, build.platform) == 0) {
    return fmt::format("`{}` is not a platform", build.platform);
  }
  if (!is_hex(build.sha256, 64)) return "`sha256` is not 64 hexadecimal digits";
  if (build.origin.empty() ||
      (is_official(build) && !is_name(ascii_lower(build.origin.substr(0, 64)))) ||
      (is_official(build) && build.origin.find_first_of("/\\") != std::string::npos)) {
    return fmt::format("`{}` is not an origin", build.origin);
  }
  for (const std::string& each : build.compute_capabilities) {
    if (!is_capability(each)) return fmt::format("`{}` is not a compute capability", each);
  }
  return {};
}

bool is_official(const RuntimeBuild& build) {
  return build.source == RuntimeSource::wheel || build.source == RuntimeSource::release;
}

void to_json(Json& json, const RuntimeBuild& build) {
  json = {{"flavour", build.flavour},
          {"version", build.version},
          {"platform", build.platform},
          {"source", to_string(build.source)},
          {"origin", build.origin},
          {"sha256", build.sha256},
          {"compute_capabilities", build.compute_capabilities}};
}

void from_json(const Json& json, RuntimeBuild& build) {
  build = {.flavour = json.at("flavour"),
           .version = json.at("version"),
           .platform = json.at("platform"),
           .source = enum_member<RuntimeSource>(json, "source"),
           .origin = json.at("origin"),
           .sha256 = json.at("sha256"),
           .compute_capabilities = json.at("compute_capabilities")};
}

}  // namespace ortune
