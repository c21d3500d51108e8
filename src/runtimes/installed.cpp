#include "runtimes/installed.h"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "base/version_number.h"
#include "ortune/error.h"
#include "runtimes/build.h"
#include "store/store.h"

namespace ortune {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(StoredFile, name, size, sha256)

namespace {

constexpr int kFormat = 1;

Installed parse_manifest(const fs::path& folder, const Json& json) {
  if (json.at("ortune_runtime") != kFormat) reject_json("it is from another release of ortune");
  Installed installed{.build = json.at("build"),
                      .trust = enum_member<Trust>(json, "trust"),
                      .folder = folder,
                      .linked = json.at("linked").get<std::string>(),
                      .library = json.at("library"),
                      .files = json.at("files"),
                      .providers = json.at("providers")};
  const RuntimeBuild& build = installed.build;
  if (const std::string problem = problem_with(build); !problem.empty()) reject_json(problem);
  if (folder.filename() != build.id() || folder.parent_path().filename() != build.platform) {
    reject_json(fmt::format("it describes {} for {}", build.id(), build.platform));
  }
  const bool listed = std::ranges::count(installed.files, installed.library, &StoredFile::name) > 0;
  if (installed.files.empty() || (!listed && build.kind() != RuntimeKind::library)) {
    reject_json("it lists no library");
  }
  return installed;
}

std::optional<FileProblem> find_damage(const Installed& installed) {
  for (const StoredFile& file : installed.files) {
    const fs::path path = installed.content() / file.name;
    const auto size = size_of_file(path);
    if (size == file.size) continue;
    return FileProblem{
        path, size ? fmt::format("it has {} bytes, not {}", *size, file.size) : "it is missing"};
  }
  return std::nullopt;
}

/// Describes a folder without a readable manifest, from its name alone.
Installed unreadable(const fs::path& folder, std::string problem) {
  const std::string id = folder.filename().string();
  const std::size_t at = id.find('@');
  return {.build = {.flavour = id.substr(0, at),
                    .version = id.substr(at + 1),
                    .platform = folder.parent_path().filename().string()},
          .folder = folder,
          .damage = FileProblem{folder / kManifest, std::move(problem)}};
}

}  // namespace

RuntimeInfo Installed::info() const {
  RuntimeInfo info{
      .build = build, .trust = trust, .path = library.empty() ? content() : content() / library};
  for (const StoredFile& file : files) info.bytes += file.size;
  if (damage) {
    info.damage = fmt::format("{}: {}", damage->file.filename().string(), damage->problem);
  }
  return info;
}

fs::path platform_folder(const Context& context, std::string_view platform) {
  const fs::path& bundle = context.options().bundle;
  return (bundle.empty() ? store_root(context) : bundle) / "runtimes" / platform;
}

fs::path folder_of(const Context& context, const RuntimeBuild& build) {
  return platform_folder(context, build.platform) / build.id();
}

std::optional<Installed> read_installed(const fs::path& folder, const char* manifest) {
  if (!is_file(folder / manifest)) {
    if (is_file(folder / kRemovedManifest) || !is_folder(folder)) return std::nullopt;
    // An install may have moved the folder into place just now.
    if (!is_file(folder / manifest)) return unreadable(folder, "it is missing");
  }
  try {
    Installed installed = parse_manifest(folder, parse_json(read_file(folder / manifest)));
    installed.damage = find_damage(installed);
    return installed;
  } catch (const Json::exception& error) {
    return unreadable(folder, explain(error));
  } catch (const Error& error) {
    if (error.code() == ErrorCode::not_found) return std::nullopt;
    return unreadable(folder, error.cause());
  }
}

void write_manifest(const Installed& installed, const fs::path& folder) {
  const Json json{{"ortune_runtime", kFormat},           {"build", installed.build},
                  {"trust", to_string(installed.trust)}, {"linked", installed.linked.string()},
                  {"library", installed.library},        {"files", installed.files},
                  {"providers", installed.providers}};
  write_file(folder / kManifest, dump_json(json, 2) + '\n');
}

std::vector<Installed> list_installed(const Context& context, std::string_view platform) {
  std::vector<Installed> all;
  if (context.options().home.empty() && context.options().bundle.empty()) return all;
  const fs::path root = platform_folder(context, platform);
  for (const fs::path& parent : platform.empty() ? list_folder(root) : std::vector{root}) {
    for (const fs::path& folder : list_folder(parent)) {
      const std::string name = folder.filename().string();
      if (name.starts_with('.') || !contains(name, "@")) continue;
      if (auto installed = read_installed(folder)) all.push_back(std::move(*installed));
    }
  }
  std::ranges::stable_sort(all, {}, [](const Installed& each) {
    return std::tuple(each.build.platform, each.build.flavour, version_numbers(each.build.version));
  });
  return all;
}

std::string repair_command(const RuntimeBuild& build) {
  std::string command = "ortune runtime install ";
  if (build.source == RuntimeSource::system) return command + build.flavour + " --from system";
  command += build.id();
  if (build.platform != platform::name()) command += " --platform " + build.platform;
  return is_official(build) ? command : command + " --from " + shell_quote(build.origin);
}

}  // namespace ortune
