#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/platform/common.h"
#include "ortune/error.h"

namespace ortune::platform {
namespace {

/// The search starts at 1 because Windows has hidden variables with names such as `=C:`.
std::string_view name_of(std::string_view entry) { return entry.substr(0, entry.find('=', 1)); }

}  // namespace

void throw_start_error(std::string_view program, std::error_code error) {
  throw Error(error == std::errc::no_such_file_or_directory ? ErrorCode::not_found : ErrorCode::io,
              fmt::format("cannot start `{}`", program), error.message(),
              "check that it is installed, and the limits on processes and open files");
}

std::vector<std::string> merged_environment(const std::vector<std::string>& extra) {
  std::vector<std::string> merged = extra;
  for (std::string& entry : all_variables()) {
    const auto replaces = [&](const std::string& own) {
      return is_same_variable(name_of(own), name_of(entry));
    };
    if (std::ranges::none_of(extra, replaces)) merged.push_back(std::move(entry));
  }
  return merged;
}

void keep_tail(std::string& output) {
  constexpr std::size_t kKept = 4096;
  if (output.size() > kKept) output.erase(0, output.size() - kKept);
}

}  // namespace ortune::platform
