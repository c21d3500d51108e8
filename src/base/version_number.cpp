#include "base/version_number.h"

#include <algorithm>

#include "base/strings.h"

namespace ortune {

std::vector<int> version_numbers(std::string_view version) {
  std::vector<int> numbers;
  for (const std::string& part : split(version.substr(0, version.find_first_of("+-")), '.')) {
    const auto number = parse_integer<int>(part);
    if (!number) break;
    numbers.push_back(*number);
  }
  return numbers;
}

bool is_older(std::string_view version, std::string_view other) {
  std::vector<int> ours = version_numbers(version);
  const std::vector<int> theirs = version_numbers(other);
  ours.resize(std::max(ours.size(), theirs.size()));
  return ours < theirs;
}

}  // namespace ortune
