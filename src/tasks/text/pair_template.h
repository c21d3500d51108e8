#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace ortune {

/// The text around a query and a document, for a reranker that is built on a causal model.
class PairTemplate {
 public:
  /// From a chat template as sentence-transformers' rerankers have it: text, `set` statements, and
  /// the first message of the roles `system`, `query` and `document`, perhaps with a default.
  /// Nothing for one that uses more of Jinja, or lacks the query or the document.
  static std::optional<PairTemplate> parse(std::string_view jinja);
  /// What the Qwen3 rerankers were trained on, which their first releases have only in their cards.
  static PairTemplate qwen3();

  struct Around {
    std::string before;
    std::string after;
  };
  /// What goes around the document. An empty `instruction` leaves the template's own.
  [[nodiscard]] Around around(std::string_view instruction, std::string_view query) const;

  enum class Role { text, system, query, document };
  struct Part {
    Role role = Role::text;
    std::string text;  ///< For a message, its default.
  };

 private:
  explicit PairTemplate(std::vector<Part> parts) : parts_(std::move(parts)) {}

  std::vector<Part> parts_;
};

}  // namespace ortune
