#include "base/files.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <set>
#include <system_error>
#include <utility>
#include <vector>

#include "base/platform/file.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "base/text_decoder.h"
#include "ortune/error.h"

namespace ortune {

std::string read_file(const fs::path& path) {
  std::string content;
  for_each_chunk(path, [&](std::string_view chunk) { content += chunk; });
  return content;
}

void for_each_chunk(const fs::path& path, const std::function<void(std::string_view)>& visit) {
  const auto file = platform::File::open(path);
  std::vector<char> buffer(std::size_t{256} * 1024);
  while (const std::size_t length = file.read(buffer)) visit({buffer.data(), length});
}

std::string read_text_file(const fs::path& path, std::size_t largest) {
  const auto check = [&](std::uintmax_t size) {
    if (size <= largest) return;
    throw Error(ErrorCode::invalid_input, fmt::format("`{}` is too large", path.string()),
                fmt::format("it has over {} MB", largest >> 20U),
                "check that it is the right file");
  };
  check(size_of_file(path).value_or(0));  // A pipe has no size until it has been read.
  std::string text;
  for_each_chunk(path, [&](std::string_view chunk) { check(text.append(chunk).size()); });
  return decode_text(std::move(text));
}

void write_file(const fs::path& path, std::string_view content) {
  platform::AtomicFile output(path);
  output.file().write(content);
  output.commit();
}

void make_folder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) platform::throw_file_error("create", path, error);
}

void move_path(const fs::path& from, const fs::path& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) platform::throw_file_error("write", to, error);
}

void discard(const fs::path& path) {
  std::error_code ignored;
  fs::remove_all(path, ignored);
}

std::vector<fs::path> list_folder(const fs::path& folder) {
  std::vector<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

std::vector<fs::path> list_files_below(const fs::path& folder) {
  std::vector<fs::path> files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (is_file(entry->path())) files.push_back(entry->path());
  }
  std::ranges::sort(files);
  return files;
}

std::vector<fs::path> distinct_folders(const std::vector<fs::path>& paths) {
  std::vector<fs::path> folders;
  std::set<fs::path> seen;
  for (const fs::path& path : paths) {
    std::error_code ignored;
    if (is_folder(path) && seen.insert(fs::canonical(path, ignored)).second) {
      folders.push_back(path);
    }
  }
  return folders;
}

fs::path hidden_sibling(const fs::path& path, std::string_view suffix) {
  const std::string name = path.filename().string();
  return path.parent_path() / fmt::format("{}{}{}", name.starts_with('.') ? "" : ".", name, suffix);
}

ScratchFolder::ScratchFolder() {
  std::random_device random;
  std::error_code error;
  path_ = fs::temp_directory_path(error) / fmt::format("ortune-{:08x}{:08x}", random(), random());
  if (error) platform::throw_file_error("use", "TMPDIR", error);
  make_folder(path_);
}

ScratchFolder::ScratchFolder(fs::path path) : path_(std::move(path)) {
  discard(path_);
  make_folder(path_);
}

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

std::optional<std::uint64_t> size_of_file(const fs::path& path) {
  std::error_code error;
  const std::uint64_t size = fs::file_size(path, error);
  return error ? std::nullopt : std::optional(size);
}

bool is_contained_path(std::string_view name) {
  using namespace std::string_view_literals;
  if (name.empty() || name.front() == '/') return false;
  if (name.find_first_of("\\\0"sv) != std::string_view::npos) return false;
  // On Windows a colon starts a drive or a stream.
  if (platform::name().starts_with("windows") && contains(name, ":")) return false;
  const auto parts = split(name, '/');
  return std::ranges::find(parts, "..") == parts.end();
}

}  // namespace ortune
