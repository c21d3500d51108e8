#include "base/json.h"

namespace ortune {
namespace {

class Rejection : public Json::exception {
 public:
  explicit Rejection(const std::string& reason) : Json::exception(0, reason.c_str()) {}
};

/// Copying and printing a document recurse, so depth is bounded before one is built.
void check_depth(std::string_view text) {
  constexpr int kMaxDepth = 100;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > kMaxDepth) reject_json("it is nested more than 100 deep");
    } else if (c == ']' || c == '}') {
      --depth;
    }
  }
}

}  // namespace

Json parse_json(std::string_view text) {
  check_depth(text);
  return Json::parse(text);
}

std::string explain(const Json::exception& error) {
  std::string_view text = error.what();
  if (text.starts_with("[json.")) text.remove_prefix(text.find("] ") + 2);
  return std::string(text.substr(0, text.find("; last read")));
}

const Json& member(const Json& object, std::string_view key) {
  static const Json null;
  const auto found = object.find(key);
  return found == object.end() ? null : *found;
}

void reject_json(const std::string& reason) { throw Rejection(reason); }

}  // namespace ortune
