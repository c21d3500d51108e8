#include "runtimes/lock_file.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <tuple>

#include "base/files.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/names.h"
#include "base/strings.h"
#include "base/toml_file.h"
#include "runtimes/build.h"
#include "runtimes/flavours.h"
#include "runtimes/installed.h"
#include "store/store.h"

namespace ortune {
namespace {

constexpr int kLockFormat = 1;

auto slot_of(const RuntimeBuild& build) { return std::tie(build.platform, build.flavour); }

fs::path folder_of(const fs::path& file) {
  return fs::absolute(file).parent_path().lexically_normal();
}

RuntimeBuild read_pin(const TomlFile& file, const toml::table& table) {
  file.allow_only(table, {"platform", "flavour", "version", "source", "origin", "sha256",
                          "compute_capabilities"});
  const auto text = [&](const char* key) {
    if (!table.contains(key)) file.reject(table, fmt::format("this runtime has no `{}`", key));
    return file.text(*table.get(key), key);
  };
  const auto source = from_name<RuntimeSource>(text("source"));
  if (!source) {
    file.reject(*table.get("source"), fmt::format("there is no source `{}`", text("source")));
  }
  RuntimeBuild build{.flavour = text("flavour"),
                     .version = text("version"),
                     .platform = text("platform"),
                     .source = *source,
                     .origin = text("origin"),
                     .sha256 = ascii_lower(text("sha256"))};
  if (const toml::node* list = table.get("compute_capabilities")) {
    for (const toml::node& each : file.array(*list, "compute_capabilities")) {
      build.compute_capabilities.push_back(file.text(each, "a compute capability"));
    }
  }
  if (const std::string problem = problem_with(build); !problem.empty()) {
    file.reject(table, problem);
  }
  if (is_official(build) && build.kind() != RuntimeKind::library &&
      find_flavour(build.flavour) == nullptr) {
    file.reject(*table.get("flavour"),
                fmt::format("there is no official flavour `{}`", build.flavour),
                "correct it, or upgrade ortune if the flavour is newer");
  }
  return build;
}

Pins load(const fs::path& path) {
  std::error_code ignored;
  if (path.empty() || !fs::exists(path, ignored)) return {};
  const TomlFile file(path, ErrorCode::invalid_lock,
                      "restore it from version control, or delete it and run `ortune runtime "
                      "install --lock`");
  const toml::table& root = file.root();
  const std::int64_t format = root["ortune_lock"].value_exact<std::int64_t>().value_or(0);
  if (format < 1) file.reject(root, "it does not start with `ortune_lock = 1`");
  if (format > kLockFormat) {
    file.reject(*root.get("ortune_lock"), "it was written by a newer release", "upgrade ortune");
  }
  file.allow_only(root, {"ortune_lock", "runtime"});
  Pins pins;
  if (!root.contains("runtime")) return pins;
  for (const toml::node& entry : file.array(*root.get("runtime"), "runtime")) {
    RuntimeBuild pin = read_pin(file, file.table(entry, "runtime"));
    if (std::ranges::count(pins, slot_of(pin), slot_of) > 0) {
      file.reject(entry, fmt::format("`{}` is pinned twice for {}", pin.flavour, pin.platform),
                  "keep one of the two");
    }
    if (pin.source == RuntimeSource::path && fs::path(pin.origin).is_relative()) {
      pin.origin = (folder_of(path) / pin.origin).lexically_normal().string();
    }
    pins.push_back(std::move(pin));
  }
  return pins;
}

/// A path inside the project is written relative to it, so that every checkout finds it.
std::string portable_origin(const RuntimeBuild& pin, const fs::path& folder) {
  if (pin.source != RuntimeSource::path) return pin.origin;
  const std::string relative = fs::path(pin.origin).lexically_relative(folder).generic_string();
  return is_contained_path(relative) ? relative : pin.origin;
}

void save(const fs::path& path, Pins pins) {
  std::ranges::sort(pins, {}, slot_of);
  std::string text =
      fmt::format("# Written by `ortune runtime`. Keep it in version control.\nortune_lock = {}\n",
                  kLockFormat);
  for (const RuntimeBuild& pin : pins) {
    // A JSON string is also a valid TOML string.
    text += fmt::format(
        "\n[[runtime]]\nplatform = \"{}\"\nflavour = \"{}\"\nversion = \"{}\"\nsource = \"{}\"\n"
        "origin = {}\nsha256 = \"{}\"\n",
        pin.platform, pin.flavour, pin.version, to_string(pin.source),
        dump_json(portable_origin(pin, folder_of(path))), pin.sha256);
    if (pin.compute_capabilities.empty()) continue;
    text += fmt::format("compute_capabilities = [\"{}\"]\n",
                        fmt::join(pin.compute_capabilities, "\", \""));
  }
  write_file(path, text);
}

fs::path edit(const Context& context, const std::function<void(Pins&)>& change) {
  const fs::path& path = context.options().lock_file;
  if (path.empty()) {
    throw Error(ErrorCode::invalid_argument, "there is no lock file to write",
                "pinning is switched off", "unset ORTUNE_LOCK, or set it to a path");
  }
  // The file that guards this edit is in the store, to keep it out of the user's project.
  const std::string name = Hasher().add((folder_of(path) / path.filename()).string()).hex();
  const auto guard = lock_path(context, store_root(context) / "locks" / name);
  Pins pins = load(path);
  change(pins);
  save(path, std::move(pins));
  return path;
}

void erase_pin(Pins& pins, const RuntimeBuild& build) {
  std::erase_if(pins, [&](const RuntimeBuild& pin) { return slot_of(pin) == slot_of(build); });
}

}  // namespace

Pins read_pins(const Context& context, std::string_view platform) {
  if (!context.options().bundle.empty()) {
    Pins bundled;
    for (const Installed& each : list_installed(context, platform)) bundled.push_back(each.build);
    return bundled;
  }
  Pins pins = load(context.options().lock_file);
  std::erase_if(pins,
                [&](const auto& pin) { return !platform.empty() && pin.platform != platform; });
  return pins;
}

bool is_pinned(const Pins& pins, const RuntimeBuild& build) {
  return std::ranges::any_of(pins, [&](const RuntimeBuild& pin) {
    return slot_of(pin) == slot_of(build) && pin.version == build.version &&
           pin.sha256 == build.sha256;
  });
}

fs::path add_pins(const Context& context, const Pins& builds) {
  return edit(context, [&](Pins& pins) {
    for (const RuntimeBuild& build : builds) {
      erase_pin(pins, build);
      pins.push_back(build);
    }
  });
}

fs::path remove_pin(const Context& context, const RuntimeBuild& build) {
  return edit(context, [&](Pins& pins) { erase_pin(pins, build); });
}

}  // namespace ortune
