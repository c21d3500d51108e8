#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "base/json.h"
#include "ortune/embedder.h"

namespace ortune {

/// The texts that a model wants in front of its inputs. An empty one stands for none.
class Prompts {
 public:
  Prompts() = default;
  /// From `config_sentence_transformers.json`. Throws Json::exception if that is wrong.
  explicit Prompts(const Json& config);

  /// Throws Error (`invalid_input`) unless `prompt` is UTF-8.
  void set(TextKind kind, const std::string& prompt);

  [[nodiscard]] const std::string& of(TextKind kind) const;
  /// Throws Error (`invalid_argument`), which lists the names there are.
  [[nodiscard]] const std::string& named(std::string_view name) const;
  [[nodiscard]] bool any() const;

 private:
  std::string plain_;
  std::map<std::string, std::string, std::less<>> named_{{"query", ""}, {"document", ""}};
};

/// Throws Error (`invalid_input`); `what` names the text.
void require_utf8(std::string_view text, std::string_view what);

}  // namespace ortune
