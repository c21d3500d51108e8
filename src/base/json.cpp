#include "base/json.h"

#include "ortune/text.h"

namespace ortune {
namespace {

class Rejection : public Json::exception {
 public:
  explicit Rejection(const std::string& reason) : Json::exception(0, reason.c_str()) {}
};

/// The length of Python's word for a number that JSON lacks, if `text` starts with one.
std::size_t non_finite_length(std::string_view text) {
  for (const std::string_view word : {"NaN", "Infinity", "-Infinity"}) {
    if (text.starts_with(word)) return word.size();
  }
  return 0;
}

/// The length of the string that `text` starts with, quotes included; all of it if that is open.
std::size_t string_length(std::string_view text) {
  for (std::size_t i = 1; i < text.size(); ++i) {
    if (text[i] == '"') return i + 1;
    if (text[i] == '\\') ++i;
  }
  return text.size();
}

/// `text` with null for those words. Copying and printing a document recurse, so its depth is
/// bounded here too, before one is built.
std::string fit_to_parse(std::string_view text) {
  constexpr int kMaxDepth = 100;
  int depth = 0;
  std::string fit;
  fit.reserve(text.size());
  while (!text.empty()) {
    const char c = text.front();
    if (c == ']' || c == '}') --depth;
    if ((c == '[' || c == '{') && ++depth > kMaxDepth) {
      reject_json("it is nested more than 100 deep");
    }
    const std::size_t word = non_finite_length(text);
    const std::size_t kept = c == '"' ? string_length(text) : 1;
    fit += word > 0 ? "null" : text.substr(0, kept);
    text.remove_prefix(word > 0 ? word : kept);
  }
  return fit;
}

/// Whether `text` starts with the escape of a surrogate whose second digit is one of `digits`.
bool starts_with_surrogate(std::string_view text, std::string_view digits) {
  return text.size() >= 6 && (text.starts_with("\\ud") || text.starts_with("\\uD")) &&
         digits.find(text[3]) != std::string_view::npos &&
         text.substr(4, 2).find_first_not_of("0123456789abcdefABCDEF") == std::string_view::npos;
}

}  // namespace

std::string without_lone_surrogates(std::string_view json) {
  constexpr std::string_view kHigh = "89abAB";
  constexpr std::string_view kLow = "cdefCDEF";
  constexpr std::string_view kReplacement = "\\ufffd";
  constexpr std::size_t kEscape = kReplacement.size();
  std::string mended(json);
  for (std::size_t at = json.find('\\'); at != std::string_view::npos;
       at = json.find('\\', at + 2)) {
    const bool high = starts_with_surrogate(json.substr(at), kHigh);
    if (high && starts_with_surrogate(json.substr(at + kEscape), kLow)) {
      at += kEscape;
    } else if (high || starts_with_surrogate(json.substr(at), kLow)) {
      mended.replace(at, kEscape, kReplacement);
    }
  }
  return mended;
}

Json parse_json(std::string_view text) {
  return Json::parse(without_lone_surrogates(fit_to_parse(text)));
}

std::string dump_json(const Json& json, int indent) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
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
