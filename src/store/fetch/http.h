#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "store/requests.h"

namespace ortune {

inline constexpr int kHttpOk = 200;

/// Where a response's body goes. A transfer that breaks is continued from `size()`.
struct HttpBody {
  std::function<std::uint64_t()> size;
  std::function<void()> clear;
  std::function<void(std::string_view)> append;
};

/// GET with redirects, proxies and CA variables. Broken connections, 408, 429 and 5xx are retried
/// with back-off, and end in Error (`network`); any other status is returned. The content goes to
/// `body`, not into the response. `token` is not passed on to another host.
TextResponse http_get(const Context& context, const std::string& url, const std::string& token,
                      const HttpBody& body);

}  // namespace ortune
