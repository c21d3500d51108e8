#include "runtimes/python_environments.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <fstream>

#include "base/files.h"
#include "base/platform/library.h"
#include "base/platform/system.h"
#include "base/strings.h"

namespace ortune {
namespace {

constexpr std::string_view kRecordSuffix = ".dist-info";

/// `PREFIX/lib/python3.N/site-packages`, if ortune is a wheel that is installed there.
fs::path own_site() {
  for (fs::path path = platform::own_binary(); path.has_relative_path();
       path = path.parent_path()) {
    if (path.filename() == "site-packages") return path;
  }
  return {};
}

fs::path prefix_of_site(const fs::path& site) {
  return site.parent_path().parent_path().parent_path();
}

std::vector<fs::path> python_prefixes() {
  std::vector<fs::path> prefixes = platform::path_list("VIRTUAL_ENV");
  if (const fs::path site = own_site(); !site.empty()) prefixes.push_back(prefix_of_site(site));
  for (const fs::path& each : platform::path_list("CONDA_PREFIX")) prefixes.push_back(each);
  for (const fs::path& folder : platform::path_list("PATH")) {
    if (!is_file(folder / "python3") && !is_file(folder / "python.exe")) continue;
    prefixes.insert(prefixes.end(), {folder.parent_path(), folder.parent_path() / "local", folder});
    break;
  }
  if (!platform::home_folder().empty()) prefixes.push_back(platform::home_folder() / ".local");
  return prefixes;
}

struct Wheel {
  std::string package;
  std::string version;
  bool owns_folder = false;
  bool complete = true;  ///< Its files are all there.
  bool intact = true;    ///< They also have the sizes that it recorded.
};

Wheel read_wheel(const fs::path& site, const std::string& name) {
  Wheel wheel{.package = name.substr(0, name.find('-')),
              .version = name.substr(name.find('-') + 1)};
  std::ranges::replace(wheel.package, '_', '-');
  std::ifstream record(site / (name + std::string(kRecordSuffix)) / "RECORD");
  for (std::string line; std::getline(record, line);) {
    const std::vector<std::string> cells = split(trim(line), ',');  // Path, hash and size.
    if (cells.size() != 3 || !cells[0].starts_with("onnxruntime/capi/")) continue;
    wheel.owns_folder = true;
    std::error_code error;
    const auto size = parse_integer<std::uintmax_t>(cells[2]);
    if (size && fs::file_size(site / cells[0], error) != size) wheel.intact = false;
    if (error) wheel.complete = false;
  }
  return wheel;
}

}  // namespace

std::vector<fs::path> site_packages() {
  std::vector<fs::path> candidates;
  // If ortune was installed as a wheel, its own package folder comes first.
  for (fs::path folder = platform::own_binary(); folder.has_relative_path();
       folder = folder.parent_path()) {
    if (folder.filename().string().ends_with("-packages")) candidates.push_back(folder);
  }
  for (const fs::path& each : platform::path_list("PYTHONPATH")) candidates.push_back(each);
  for (const fs::path& prefix : python_prefixes()) {
    candidates.push_back(prefix / "Lib/site-packages");
    for (const char* lib : {"lib", "lib64"}) {
      for (const fs::path& python : list_folder(prefix / lib)) {
        if (!python.filename().string().starts_with("python3")) continue;
        candidates.insert(candidates.end(), {python / "site-packages", python / "dist-packages"});
      }
    }
  }
  return distinct_folders(candidates);
}

std::string python_with_pip() {
  const fs::path site = own_site();
  const fs::path own = prefix_of_site(site) / "bin" / site.parent_path().filename();
  if (!site.empty() && is_file(own) && is_folder(site / "pip")) return own.string();
  return platform::name().starts_with("windows") ? "python" : "python3";
}

std::vector<std::string> packages_in(const fs::path& site) {
  std::vector<std::string> packages;
  for (const fs::path& entry : list_folder(site)) {
    if (entry.extension() == kRecordSuffix) packages.push_back(entry.stem().string());
  }
  return packages;
}

std::optional<Finding> find_wheel_conflict(const fs::path& site) {
  std::vector<std::string> packages;
  std::vector<std::string> labels;
  std::string winner;
  bool complete = true;
  for (const std::string& name : packages_in(site)) {
    if (!name.starts_with("onnxruntime")) continue;
    const Wheel wheel = read_wheel(site, name);
    if (!wheel.owns_folder) continue;
    packages.push_back(shell_quote(wheel.package));
    labels.push_back(wheel.package + " " + wheel.version);
    if (wheel.intact) winner = labels.back();
    complete &= wheel.complete;
  }
  // Packagers strip and patch files, so another size alone is no sign of a conflict.
  if (packages.size() < 2 && complete) return std::nullopt;
  std::string problem = fmt::format("in `{}`, {} ", site.string(), fmt::join(labels, " and "));
  if (packages.size() == 1) {
    problem += "has lost files, as happens when another onnxruntime wheel is uninstalled";
  } else {
    problem += "have overwritten each other; ";
    problem += winner.empty() ? "none is whole" : "Python gets " + winner;
  }
  return Finding{problem + ". ortune does not use them",
                 fmt::format("in that environment, run `pip uninstall {}`, then install just one",
                             fmt::join(packages, " "))};
}

}  // namespace ortune
