#pragma once

// What the APIs share in reading requests and writing responses.

#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <cmath>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "server/http.h"

namespace ortune::server {

using Words = std::vector<std::string>;

inline constexpr std::size_t kMostJsonBytes = std::size_t{8} << 20U;
inline constexpr int kMostJsonDepth = 32;

/// Why a request is refused.
struct Refusal : std::runtime_error {
  /// TEI tells these kinds of bad request apart.
  enum class Flaw { other, syntax, empty };

  Refusal(int code, const std::string& why, const char* parameter = nullptr,
          Flaw kind = Flaw::other)
      : std::runtime_error(why), status(code), field(parameter), flaw(kind) {}

  int status;
  const char* field;  ///< The request's field that is at fault, or null.
  Flaw flaw;
};

/// Throws a Refusal with the status 400.
void require(bool holds, const std::string& otherwise, const char* field = nullptr);

/// Within the limits above. Half of a surrogate pair becomes U+FFFD.
Json parse_object(std::string_view text);
/// Each reads a member that may be absent or null, and throws a Refusal if it has another type.
std::string text_field(const Json& object, const char* name, std::string otherwise = {});
bool flag_field(const Json& object, const char* name, bool otherwise);
std::size_t count_field(const Json& object, const char* name, std::size_t otherwise);

/// Refuses a field that is not among `known`, since it might have been meant to change the answer.
void require_known(const std::string& field, const Words& known);
/// Calls require_known() for each member that is not null; `object` itself may be null. The names
/// in `passed_on` are known too, and those members are returned.
Json known_fields(const Json& object, Words known, const Words& passed_on = {});

/// The parts of a `multipart/form-data` body, by name.
using Form = std::multimap<std::string, std::string_view>;
Form parse_form(const HttpRequest& request);

inline HttpResponse json_response(const Json& document, int status = 200) {
  return {status, dump_json(document)};
}

/// Appends `value` with the fewest digits that identify it; `null` if it is not finite.
template <class Number>
void append_number(std::string& json, Number value) {
  if (!std::isfinite(value)) {
    json += "null";
    return;
  }
  std::array<char, 32> digits{};
  json.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

/// Appends a list.
inline void append_numbers(std::string& json, std::span<const float> values) {
  json += '[';
  for (const float& value : values) {
    if (&value != values.data()) json += ',';
    append_number(json, value);
  }
  json += ']';
}

}  // namespace ortune::server
