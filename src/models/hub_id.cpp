#include "models/hub_id.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/files.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr std::string_view kPrefix = "hf:";
constexpr std::string_view kUnreserved =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.";

}  // namespace

std::string HubId::name() const {
  return fmt::format("{}{}{}{}", kPrefix, repository, revision == "main" ? "" : "@" + revision,
                     source.empty() ? "" : "+" + source);
}

std::optional<HubId> parse_hub_id(std::string_view source) {
  if (source.starts_with("https://") || source.starts_with("http://")) {
    throw Error(ErrorCode::invalid_argument, "a model cannot be a URL",
                "only files, folders and Hub repositories can be opened",
                "write `hf:owner/name`, or download the file first");
  }
  if (!source.starts_with(kPrefix)) return std::nullopt;
  // A revision cannot contain a colon, so this is unambiguous.
  const std::size_t plus = source.find("+hf:");
  const std::string_view rest = source.substr(0, plus).substr(kPrefix.size());
  const std::size_t at = rest.find('@');
  HubId id{.repository = std::string(rest.substr(0, at))};
  if (at != std::string_view::npos) id.revision = rest.substr(at + 1);
  if (!is_repository_id(id.repository) || !is_contained_path(id.revision) || id.revision == ".") {
    throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not a Hub model", source),
                "the form is `hf:owner/name[@revision]`",
                "for example `hf:Xenova/all-MiniLM-L6-v2`; `--file` picks a file in it");
  }
  if (plus == std::string_view::npos) return id;
  const HubId origin = parse_hub_id(source.substr(plus + 1)).value_or(HubId());
  if (!origin.source.empty()) {
    throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not a Hub model", source),
                "it names several sources", "keep the one that it was exported from");
  }
  id.source = origin.name();
  return id;
}

bool is_repository_id(std::string_view text) {
  const auto parts = split(text, '/');
  return parts.size() == 2 && std::ranges::all_of(parts, [](const std::string& part) {
           return !part.empty() && !part.starts_with('.') && !part.starts_with('-') &&
                  part.find_first_not_of(kUnreserved) == std::string::npos;
         });
}

std::string url_escape(std::string_view text, std::string_view kept) {
  std::string escaped;
  for (const char c : text) {
    if (kUnreserved.find(c) != std::string_view::npos || kept.find(c) != std::string_view::npos) {
      escaped += c;
    } else {
      escaped += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
  }
  return escaped;
}

}  // namespace ortune
