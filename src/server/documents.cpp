#include "server/documents.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "ortune/text.h"

namespace ortune::server {
namespace {

int depth_of(std::string_view text) {
  int depth = 0;
  int deepest = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\') ++i;
    if (c == '"') quoted = !quoted;
    if (!quoted && (c == '[' || c == '{')) deepest = std::max(deepest, ++depth);
    if (!quoted && (c == ']' || c == '}')) --depth;
  }
  return deepest;
}

/// The value of `key=` in a header, with or without quotes; empty if there is none.
std::string parameter_of(std::string_view header, const std::string& key) {
  std::size_t at = header.find("; " + key + "=");
  if (at == std::string_view::npos) at = header.find(";" + key + "=");
  if (at == std::string_view::npos) return {};
  header.remove_prefix(header.find('=', at) + 1);
  const bool quoted = header.starts_with('"');
  header.remove_prefix(quoted ? 1 : 0);
  return std::string(header.substr(0, header.find_first_of(quoted ? "\"" : "; \r")));
}

}  // namespace

void require(bool holds, const std::string& otherwise, const char* field) {
  if (!holds) throw Refusal(400, otherwise, field);
}

Json parse_object(std::string_view text) {
  if (text.size() > kMostJsonBytes) {
    throw Refusal(413, fmt::format("the JSON is over {} bytes", kMostJsonBytes));
  }
  require(depth_of(text) <= kMostJsonDepth,
          fmt::format("the JSON is nested more than {} deep", kMostJsonDepth));
  try {
    Json document = Json::parse(without_lone_surrogates(text));
    require(document.is_object(), "the body is not a JSON object");
    return document;
  } catch (const Json::parse_error& error) {
    throw Refusal(400, fmt::format("the body is not JSON in UTF-8, from byte {} on", error.byte),
                  nullptr, Refusal::Flaw::syntax);
  } catch (const Json::out_of_range&) {
    throw Refusal(400, "a number in the body is too large");
  }
}

std::string text_field(const Json& object, const char* name, std::string otherwise) {
  const Json& value = member(object, name);
  if (value.is_null()) return otherwise;
  require(value.is_string(), fmt::format("`{}` must be a string", name), name);
  return value;
}

bool flag_field(const Json& object, const char* name, bool otherwise) {
  const Json& value = member(object, name);
  if (value.is_null()) return otherwise;
  require(value.is_boolean(), fmt::format("`{}` must be true or false", name), name);
  return value;
}

std::size_t count_field(const Json& object, const char* name, std::size_t otherwise) {
  const Json& value = member(object, name);
  if (value.is_null()) return otherwise;
  require(value.is_number_unsigned(), fmt::format("`{}` must be a whole number from 0 up", name),
          name);
  return value;
}

void require_known(const std::string& field, const Words& known) {
  if (std::ranges::count(known, field) > 0) return;
  throw Refusal(400, fmt::format("the field `{:.100}` is not supported; those here are `{}`",
                                 printable(field), fmt::join(known, "`, `")));
}

Json known_fields(const Json& object, Words known, const Words& passed_on) {
  require(object.is_object() || object.is_null(), "an object was expected");
  known.insert(known.end(), passed_on.begin(), passed_on.end());
  Json passed;
  for (auto each = object.begin(); each != object.end(); ++each) {
    if (each->is_null()) continue;
    require_known(each.key(), known);
    if (std::ranges::count(passed_on, each.key()) > 0) passed[each.key()] = *each;
  }
  return passed;
}

Form parse_form(const HttpRequest& request) {
  constexpr std::size_t kLongestBoundary = 74;
  constexpr std::size_t kMostParts = 64;
  const std::string type = request.header("content-type");
  const std::string boundary = "\r\n--" + parameter_of(type, "boundary");
  require(type.starts_with("multipart/form-data") && boundary.size() > 4 &&
              boundary.size() <= kLongestBoundary,
          "the body must be multipart/form-data");
  Form parts;
  std::string_view rest = request.body;
  const auto take_until = [&rest](std::string_view mark) {
    const std::size_t at = rest.find(mark);
    require(at != std::string_view::npos, "the form is cut short");
    const std::string_view taken = rest.substr(0, at);
    rest.remove_prefix(at + mark.size());
    return taken;
  };
  take_until(boundary.substr(2));
  while (!rest.starts_with("--")) {
    require(parts.size() < kMostParts, "the form has too many parts");
    const std::string name = parameter_of(take_until("\r\n\r\n"), "name");
    parts.emplace(name, take_until(boundary));
  }
  return parts;
}

}  // namespace ortune::server
