#include "base/files.h"

#include <algorithm>
#include <system_error>
#include <vector>

#include "base/platform/file.h"
#include "base/strings.h"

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

bool is_file(const fs::path& path) {
  std::error_code ignored;
  return fs::is_regular_file(path, ignored);
}

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool is_contained_path(std::string_view name) {
  using namespace std::string_view_literals;
  if (name.empty() || name.front() == '/') return false;
  if (name.find_first_of("\\\0"sv) != std::string_view::npos) return false;
  const auto parts = split(name, '/');
  return std::ranges::find(parts, "..") == parts.end();
}

}  // namespace ortune
