#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/strings.h"

namespace ortune {

struct HubId {
  std::string repository;  ///< `owner/name`.
  std::string revision = "main";
  std::string source;  ///< The `hf:` name after a `+`: the model that it was exported from.

  /// `hf:owner/name`, with the revision unless it is `main`, and with any source.
  [[nodiscard]] std::string name() const;
};

/// Nothing unless `source` starts with `hf:`. Throws if the rest is malformed.
std::optional<HubId> parse_hub_id(std::string_view source);

bool is_repository_id(std::string_view text);
inline bool is_commit(std::string_view text) { return is_hex(text, 40); }

/// Percent-encodes everything but unreserved characters and those in `kept`.
std::string url_escape(std::string_view text, std::string_view kept = {});

}  // namespace ortune
