#include "base/files.h"
#include "ortune/io.h"

namespace ortune {

void write_text(const std::filesystem::path& path, std::string_view text) {
  write_file(path, text);
}

}  // namespace ortune
