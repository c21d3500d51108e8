#include "runtimes/install/gather.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <set>

#include "base/files.h"
#include "base/platform/file.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ortune/error.h"
#include "runtimes/binary/binary.h"
#include "runtimes/structure.h"
#include "store/archive/archive.h"
#include "store/fetch/checksum.h"

namespace ortune {
namespace {

bool is_notice(std::string_view name) {
  const std::string lower = ascii_lower(name);
  const bool titled =
      contains(lower, "license") || lower.starts_with("third") || lower.starts_with("acknowledg");
  return titled && (!contains(lower, ".") || lower.ends_with(".txt") || lower.ends_with(".pdf"));
}

bool is_wanted(const fs::path& path) {
  const std::string name = path.filename().string();
  if (name.starts_with('.') || find_invalid_utf8(name) || contains(name, "pybind11_state") ||
      contains(path.string(), ".dSYM/")) {
    return false;
  }
  // OpenVINO and QNN read these beside their libraries.
  return is_library_name(name) || is_notice(name) || name == "cache.json" ||
         name == "plugins.xml" || name.ends_with(".cat");
}

bool leaves_archive(const ArchiveEntry& entry) {
  std::string name = entry.name;
  std::ranges::replace(name, '\\', '/');
  if (!is_contained_path(name) || (name.size() > 1 && name[1] == ':')) return true;
  if (entry.link.empty()) return false;
  const fs::path from = entry.hard_link ? fs::path() : fs::path(name).parent_path();
  return !is_contained_path((from / entry.link).lexically_normal().generic_string());
}

/// Renames each library to its soname if another one needs that. Archives lack the usual symlinks.
void name_by_soname(const fs::path& folder) {
  std::set<std::string> needed;
  std::map<std::string, fs::path> offered;
  for (const fs::path& file : list_folder(folder)) {
    const auto binary = read_binary(file);
    if (!binary) continue;
    needed.insert(binary->needed.begin(), binary->needed.end());
    if (!is_runtime_library(file.filename().string())) offered.emplace(binary->soname, file);
  }
  for (const auto& [soname, file] : offered) {
    const bool plain =
        is_library_name(soname) && is_contained_path(soname) && !contains(soname, "/");
    if (plain && needed.contains(soname) && !is_file(folder / soname)) {
      move_path(file, folder / soname);
    }
  }
}

void list_files(const Context& context, const std::vector<fs::path>& files, Installed& staged) {
  for (const fs::path& file : files) {
    context.throw_if_cancelled();
    staged.files.push_back({file.filename().string(), fs::file_size(file), sha256_of(file)});
  }
}

void unpack(const Context& context, const fs::path& archive, const Installed& staged) {
  std::vector<char> buffer(std::size_t{1} << 20U);
  for (ArchiveReader reader(archive, ArchiveReader::Formats::any);
       const auto entry = reader.next();) {
    context.throw_if_cancelled();
    if (leaves_archive(*entry)) {
      throw Error(ErrorCode::integrity,
                  fmt::format("will not unpack `{}`", archive.filename().string()),
                  fmt::format("its entry `{}` points outside the archive", entry->name),
                  "no official archive does that; get it again from where it was built");
    }
    std::string name = entry->name;
    std::ranges::replace(name, '\\', '/');
    const fs::path target = staged.folder / fs::path(name).filename();
    if (!entry->is_file || !is_wanted(name)) continue;
    // Some packages have a folder for each of several processors.
    if (is_file(target) &&
        (!is_library_name(name) || is_library_for(target, staged.build.platform))) {
      continue;
    }
    discard(target);
    const auto file = platform::File::append(target);
    while (const std::size_t length = reader.read(buffer)) file.write({buffer.data(), length});
    file.sync();
  }
}

/// The shallowest folder under `root` with a library of the build's kind.
fs::path library_folder(const fs::path& root, RuntimeKind kind) {
  constexpr int kDeepest = 4;
  for (std::deque<std::pair<fs::path, int>> queue{{root, 0}}; !queue.empty(); queue.pop_front()) {
    const auto& [folder, depth] = queue.front();
    for (const fs::path& entry : list_folder(folder)) {
      const std::string name = entry.filename().string();
      if (kind == RuntimeKind::runtime ? is_runtime_library(name) : is_library_name(name)) {
        return folder;
      }
      if (depth < kDeepest && is_folder(entry)) queue.emplace_back(entry, depth + 1);
    }
  }
  return root;
}

bool is_alias(const fs::path& file) {
  std::error_code error;
  return fs::is_symlink(file, error) &&
         fs::canonical(file, error).parent_path() == fs::canonical(file.parent_path(), error);
}

std::vector<fs::path> files_of(const fs::path& source, RuntimeKind kind) {
  // A folder with more libraries than this is shared with other software.
  constexpr std::ptrdiff_t kMostLibraries = 48;
  const fs::path main = is_file(source) ? fs::canonical(source) : fs::path();
  std::vector<fs::path> files =
      list_folder(main.empty() ? library_folder(source, kind) : main.parent_path());
  std::erase_if(files, [](const fs::path& file) {
    return !is_file(file) || !is_wanted(file) || is_alias(file);
  });
  if (!main.empty() || std::ssize(files) > kMostLibraries) {
    std::erase_if(files, [&](const fs::path& file) {
      const std::string name = file.filename().string();
      if (main.empty()) return !contains(name, "onnxruntime");
      return kind != RuntimeKind::runtime || !contains(name, "onnxruntime_providers_");
    });
  }
  if (!main.empty() && std::ranges::count(files, main) == 0) files.push_back(main);
  std::ranges::sort(files);
  return files;
}

}  // namespace

bool is_archive(const fs::path& path) {
  return is_file(path) && !is_library_name(path.filename().string()) && !read_binary(path);
}

void gather_archive(const Context& context, const fs::path& archive, Installed& staged) {
  try {
    unpack(context, archive, staged);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::invalid_input) throw;
    throw Error(ErrorCode::integrity,
                fmt::format("`{}` is damaged, cut off, or no archive", archive.filename().string()),
                error.cause(), "download or copy it again");
  }
  name_by_soname(staged.folder);
  list_files(context, list_folder(staged.folder), staged);
}

void gather_folder(const Context& context, const fs::path& source, Installed& staged) {
  const std::vector<fs::path> files = files_of(source, staged.build.kind());
  if (staged.build.source == RuntimeSource::system) {
    staged.linked = files.at(0).parent_path();
    list_files(context, files, staged);
    return;
  }
  for (const fs::path& file : files) {
    const auto copy = platform::File::append(staged.folder / file.filename());
    for_each_chunk(file, [&](std::string_view chunk) { copy.write(chunk); });
    copy.sync();
  }
  name_by_soname(staged.folder);
  list_files(context, list_folder(staged.folder), staged);
}

std::string listing_hash(const Installed& staged) {
  std::string listing;
  for (const StoredFile& file : staged.files) {
    listing += fmt::format("{}  {}\n", file.sha256, file.name);
  }
  return sha256_of_text(listing);
}

}  // namespace ortune
