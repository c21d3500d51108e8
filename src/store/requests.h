#pragma once

// What the library asks the worker to fetch. store/fetch/ holds the code that does it.

#include <cstdint>
#include <string>
#include <vector>

#include "base/json.h"

namespace ortune {

inline constexpr std::string_view kFetchText = "fetch_text";
inline constexpr std::string_view kFetchFile = "fetch_file";
/// Takes a path, and returns the file's SHA-256.
inline constexpr std::string_view kHashFile = "hash_file";
/// Takes a FileRequest, and returns whether its destination already has that size and hash.
inline constexpr std::string_view kCheckFile = "check_file";

struct TextRequest {
  std::string url;
  std::string token;
  std::uint64_t offset = 0;
  std::uint64_t length = 0;  ///< The maximum number of bytes from `offset`; 0 for a whole page.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextRequest, url, token, offset, length)

/// A final answer from the server: success, or a refusal that is not worth retrying.
struct TextResponse {
  int status = 0;
  std::string body;
  std::string next;     ///< The next page's URL, from the Link header.
  std::string refusal;  ///< The Hub's name for why it refused, such as `GatedRepo`.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TextResponse, status, body, next, refusal)

/// Its result is the HTTP status; 200 means that the verified file is in place.
struct FileRequest {
  std::string url;
  std::string token;
  std::string destination;
  std::string label;
  std::uint64_t size = 0;
  std::string hash;                 ///< SHA-256 (64 digits), or Git's blob hash (40).
  std::vector<std::string> copies;  ///< Local files to use instead, if they match.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(FileRequest, url, token, destination, label, size, hash, copies)

}  // namespace ortune
