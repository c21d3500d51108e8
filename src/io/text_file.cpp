#include "base/files.h"
#include "ortune/io.h"

namespace ortune {

std::string load_text(const std::filesystem::path& path) {
  return read_text_file(path, std::size_t{16} << 20U);
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  write_file(path, text);
}

}  // namespace ortune
