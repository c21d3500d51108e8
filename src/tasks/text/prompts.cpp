#include "tasks/text/prompts.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "base/strings.h"
#include "base/suggest.h"
#include "base/utf8.h"
#include "ortune/error.h"

namespace ortune {

Prompts::Prompts(const Json& config) {
  const Json& prompts = member(config, "prompts");
  for (const auto& [name, prompt] : prompts.items()) {
    named_[name] = prompt.is_null() ? "" : prompt.get<std::string>();
  }
  if (const auto name = optional_member<std::string>(config, "default_prompt_name")) {
    if (!named_.contains(*name)) reject_json("`default_prompt_name` is not one of `prompts`");
    plain_ = named_.at(*name);
  }
  // sentence-transformers writes an empty `document` where the author gave none.
  std::string& document = named_.at("document");
  for (const char* other : {"passage", "corpus"}) {
    if (document.empty() && named_.contains(other)) document = named_.at(other);
  }
}

void Prompts::set(TextKind kind, const std::string& prompt) {
  require_utf8(prompt, "the prompt");
  (kind == TextKind::plain ? plain_ : named_.at(std::string(to_string(kind)))) = prompt;
}

const std::string& Prompts::of(TextKind kind) const {
  return kind == TextKind::plain ? plain_ : named(to_string(kind));
}

const std::string& Prompts::named(std::string_view name) const {
  if (const auto found = named_.find(name); found != named_.end()) return found->second;
  std::vector<std::string> names;
  names.reserve(named_.size());
  for (const auto& [known, prompt] : named_) names.push_back(known);
  throw Error(ErrorCode::invalid_argument, fmt::format("this model has no prompt `{:.60}`", name),
              fmt::format("it has {}", quoted_list(names)), suggest(name.substr(0, 60), names));
}

bool Prompts::any() const {
  return !plain_.empty() ||
         std::ranges::any_of(named_, [](const auto& each) { return !each.second.empty(); });
}

void require_utf8(std::string_view text, std::string_view what) {
  if (const auto offset = find_invalid_utf8(text)) {
    throw Error(ErrorCode::invalid_input, fmt::format("{} is not valid UTF-8", what),
                fmt::format("byte {} cannot be decoded", *offset + 1), "convert it to UTF-8");
  }
}

}  // namespace ortune
