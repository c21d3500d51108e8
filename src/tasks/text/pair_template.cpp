#include "tasks/text/pair_template.h"

#include <algorithm>
#include <map>

#include "base/python_literals.h"
#include "base/strings.h"

namespace ortune {
namespace {

using TemplatePart = PairTemplate::Part;
using TemplateRole = PairTemplate::Role;
using TemplateNames = std::map<std::string, TemplatePart, std::less<>>;

constexpr std::string_view kJinjaSpaces = " \t\r\n";

/// `messages | selectattr("role", "eq", ROLE) | map(attribute="content") | first | default(TEXT)`.
std::optional<TemplatePart> read_message(LiteralReader& in) {
  const auto takes = [&](std::initializer_list<std::string_view> words) {
    return std::ranges::all_of(words, [&](std::string_view word) { return in.take(word); });
  };
  if (!takes({"|", "selectattr", "("}) || in.string() != "role" || !in.take(",")) return {};
  if (const auto test = in.string(); test != "eq" && test != "equalto" && test != "==") return {};
  const auto role = in.take(",") ? in.string() : std::nullopt;
  if (!takes({")", "|", "map", "(", "attribute", "="}) || in.string() != "content" ||
      !takes({")", "|", "first"}) || (role != "system" && role != "query" && role != "document")) {
    return {};
  }
  TemplatePart part{.role = role == "query" ? TemplateRole::query : TemplateRole::document};
  if (role == "system") part.role = TemplateRole::system;
  if (!in.take("|")) return part;
  const auto usual = takes({"default", "("}) ? in.string() : std::nullopt;
  if (!usual || !in.take(")")) return {};
  part.text = *usual;
  return part;
}

std::optional<TemplatePart> read_expression(LiteralReader& in, const TemplateNames& names) {
  const std::string_view name = in.name();
  if (name == "messages") return read_message(in);
  if (const auto known = names.find(name); known != names.end()) return known->second;
  const auto text = name.empty() ? in.string() : std::nullopt;
  return text ? std::optional(TemplatePart{.text = *text}) : std::nullopt;
}

/// The text before a tag. transformers has Jinja strip the indentation of a statement.
std::string_view text_before(std::string_view text, bool statement, bool strips) {
  if (strips) return text.substr(0, text.find_last_not_of(kJinjaSpaces) + 1);
  const std::size_t end = text.find_last_not_of(" \t") + 1;
  return statement && (end == 0 || text[end - 1] == '\n') ? text.substr(0, end) : text;
}

/// Reads a tag from after its opening. Returns false if it is not one that is known.
bool read_tag(std::string_view& rest, bool statement, TemplateNames& names,
              std::vector<TemplatePart>& parts) {
  LiteralReader in(rest);
  if (statement && in.name() != "set") return false;
  const std::string name(statement ? in.name() : "");
  if (statement && (name.empty() || !in.take("="))) {
    return false;
  }
  const auto part = read_expression(in, names);
  const bool strips = in.take("-");
  if (!part || !in.take(statement ? "%}" : "}}")) return false;
  (statement ? names[name] : parts.emplace_back()) = *part;
  rest = in.rest();
  if (strips) rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of(kJinjaSpaces)));
  if (statement && rest.starts_with('\n')) rest.remove_prefix(1);
  return true;
}

}  // namespace

std::optional<PairTemplate> PairTemplate::parse(std::string_view jinja) {
  constexpr std::size_t kLongest = 16'384;
  if (jinja.size() > kLongest || contains(jinja, "{#")) return std::nullopt;
  std::string source(jinja);
  std::erase(source, '\r');  // Jinja gives every line end as a line feed, and drops the last.
  if (source.ends_with('\n')) source.pop_back();
  TemplateNames names;
  std::vector<Part> parts;
  std::string_view rest = source;
  while (!rest.empty()) {
    const std::size_t tag = std::min(rest.find("{{"), rest.find("{%"));
    if (tag == std::string_view::npos) break;
    const bool statement = rest[tag + 1] == '%';
    const bool strips = rest.substr(tag + 2).starts_with('-');
    parts.push_back({.text = std::string(text_before(rest.substr(0, tag), statement, strips))});
    rest.remove_prefix(tag + (strips ? 3 : 2));
    if (!read_tag(rest, statement, names, parts)) return std::nullopt;
  }
  parts.push_back({.text = std::string(rest)});
  if (std::ranges::count(parts, Role::document, &Part::role) != 1 ||
      std::ranges::count(parts, Role::query, &Part::role) == 0) {
    return std::nullopt;
  }
  return PairTemplate(std::move(parts));
}

PairTemplate PairTemplate::qwen3() {
  return PairTemplate({
      {.text = "<|im_start|>system\nJudge whether the Document meets the requirements based on the "
               "Query and the Instruct provided. Note that the answer can only be \"yes\" or "
               "\"no\".<|im_end|>\n<|im_start|>user\n<Instruct>: "},
      {Role::system, "Given a web search query, retrieve relevant passages that answer the query"},
      {.text = "\n<Query>: "},
      {Role::query},
      {.text = "\n<Document>: "},
      {Role::document},
      {.text = "<|im_end|>\n<|im_start|>assistant\n<think>\n\n</think>\n\n"},
  });
}

PairTemplate::Around PairTemplate::around(std::string_view instruction,
                                          std::string_view query) const {
  Around made;
  std::string* side = &made.before;
  for (const auto& [role, text] : parts_) {
    if (role == Role::document) {
      side = &made.after;
    } else if (role == Role::query) {
      *side += query;
    } else {
      *side += role == Role::system && !instruction.empty() ? instruction : text;
    }
  }
  return made;
}

}  // namespace ortune
