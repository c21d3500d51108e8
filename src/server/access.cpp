#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "ortune/error.h"
#include "server/routes.h"

namespace ortune::server {
namespace {

/// Compares in constant time.
bool is_same_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

/// Whether `HOST[:PORT]` names this machine. No name is looked up, since whoever owns it can point
/// it here.
bool is_local(std::string_view authority, const std::string& own_host) {
  const bool bracketed = authority.starts_with('[');
  authority.remove_prefix(bracketed ? 1 : 0);
  const std::string host = ascii_lower(authority.substr(0, authority.find(bracketed ? ']' : ':')));
  return host == "localhost" || host.ends_with(".localhost") || host == ascii_lower(own_host) ||
         is_loopback_address(host);
}

void check_local(const std::string& own_host, const HttpRequest& request) {
  const auto refuse = [](const char* header) {
    return Refusal(403, fmt::format("the request's `{}` is not this machine; behind a proxy, start "
                                    "the server with ORTUNE_API_KEY or `--no-auth`",
                                    header));
  };
  // A browser always sends a Host.
  if (request.headers.contains("host") && !is_local(request.header("host"), own_host)) {
    throw refuse("Host");
  }
  if (!request.headers.contains("origin")) return;
  const std::string origin = request.header("origin");
  const std::size_t scheme = origin.find("://");
  if (scheme == std::string::npos || !is_local(origin.substr(scheme + 3), own_host)) {
    throw refuse("Origin");
  }
}

}  // namespace

void check_access(const ServerOptions& options) {
  if (options.api_key) {
    const auto is_visible = [](char c) { return c >= ' ' && c <= '~'; };
    if (options.api_key->empty() || !std::ranges::all_of(*options.api_key, is_visible)) {
      throw Error(ErrorCode::invalid_argument, "ORTUNE_API_KEY cannot be used as a key",
                  options.api_key->empty() ? "it is empty" : "it is not printable ASCII",
                  "set it to a key, or unset it");
    }
    if (!options.no_auth) return;
    throw Error(ErrorCode::invalid_argument, "the server cannot both need a key and be open",
                "ORTUNE_API_KEY is set, and `--no-auth` is given", "leave out one of them");
  }
  if (options.no_auth || listens_on_loopback(options.host, options.port)) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("the server needs a key to listen on `{}`", options.host),
              "anyone who can reach this machine could use it",
              "set ORTUNE_API_KEY, or pass `--no-auth` if something else guards the port");
}

void check_caller(const ServerOptions& options, const HttpRequest& request) {
  if (!options.api_key) {
    if (!options.no_auth) check_local(options.host, request);
    return;
  }
  std::string given = request.header("authorization");
  if (given.starts_with("bearer ")) given[0] = 'B';
  if (!is_health_check(request.path) && !is_same_secret(given, "Bearer " + *options.api_key)) {
    throw Refusal(401, "pass the server's key as `Authorization: Bearer KEY`");
  }
}

}  // namespace ortune::server
