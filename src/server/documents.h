#pragma once

// What the APIs share in reading requests and writing responses.

#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "server/http.h"

namespace ortune::server {

using Document = nlohmann::json;
using Words = std::vector<std::string>;

inline constexpr std::size_t kMostJsonBytes = std::size_t{8} << 20U;
inline constexpr int kMostJsonDepth = 32;

/// Why a request is turned away.
struct Refusal : std::runtime_error {
  Refusal(int code, const std::string& why, const char* parameter = nullptr)
      : std::runtime_error(why), status(code), field(parameter) {}

  int status;
  const char* field;  ///< The one at fault, if it is known.
};

/// Throws a Refusal with the status 400.
void require(bool holds, const std::string& otherwise, const char* field = nullptr);

/// Within the limits above. Half of a surrogate pair becomes U+FFFD.
Document parse_object(std::string_view text);
/// Null if there is no such member, or no object.
const Document& field_of(const Document& object, const char* name);
/// A member that may be absent or null, and otherwise has to be of this kind.
std::string text_field(const Document& object, const char* name, std::string otherwise = {});
bool flag_field(const Document& object, const char* name, bool otherwise);
std::size_t count_field(const Document& object, const char* name, std::size_t otherwise);

/// Refuses a field that is not among `known`, since it might have been meant to change the answer.
void require_known(const std::string& field, const Words& known);
/// The same for each member of an object that is not null. Returns those in `passed_on`, which are
/// known too. The object itself may be null.
Document known_fields(const Document& object, Words known, const Words& passed_on = {});

/// The parts of a `multipart/form-data` body, by name.
using Form = std::multimap<std::string, std::string_view>;
Form parse_form(const HttpRequest& request);

std::string json_of(const Document& document);
/// With the fewest digits that identify it; `null` if it is not finite.
template <class Number>
void append_number(std::string& json, Number value) {
  if (!std::isfinite(value)) {
    json += "null";
    return;
  }
  std::array<char, 32> digits{};
  json.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}
std::string base64_of(std::string_view bytes);

}  // namespace ortune::server
