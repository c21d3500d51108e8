#pragma once

// HTTP/1.1, with no thread for a connection. Only this and the workers know Boost.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "ortune/context.h"
#include "server/workers.h"

namespace ortune::server {

struct HttpRequest {
  /// Empty if it is absent. `name` is in lower case.
  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }

  std::string method;
  std::string path;  ///< Without the query, and not decoded.
  std::string query;
  std::map<std::string, std::string> headers;
  std::string body;
  CancelToken gone;  ///< Triggered if the client leaves before it has the response.
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string type = "application/json";
  std::map<std::string, std::string> headers;
};

/// Is told whether there is memory for a large response, and must make a small one if not.
using MakeResponse = std::function<HttpResponse(bool has_room)>;
/// Takes, from any thread, a function that makes the response on one of the server's own, and the
/// size of the data that it makes it from.
using Reply = std::function<void(std::size_t bytes, MakeResponse make)>;

struct HttpOptions {
  std::string host;
  int port = 0;
  std::size_t max_body = 0;
  std::size_t max_result = 0;
  std::size_t max_connections = 0;
  /// May turn a request away by its head alone.
  std::function<std::optional<HttpResponse>(const HttpRequest&)> screen;
  /// Must call `reply` once. The request lives until then.
  std::function<void(const HttpRequest&, Reply reply)> handle;
  /// Puts the server's own refusals in the form of the request's API.
  std::function<HttpResponse(const HttpRequest&, int status, const std::string& why)> refuse;
};

class HttpServer {
 public:
  /// Listens at once. Throws Error if it cannot.
  HttpServer(HttpOptions options, const Workers& workers);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Stops listening, and returns when every request that had begun has been answered. A client
  /// has 5 s more to finish its request, and 5 s to take the response.
  ~HttpServer();

  [[nodiscard]] std::string url() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

/// Whether a server on `host` could be reached from this machine only. Throws Error for a name that
/// has no address.
bool listens_on_loopback(const std::string& host, int port);
/// False for anything but a numeric address.
bool is_loopback_address(const std::string& text);
/// Of ASCII, as HTTP compares names.
std::string lower_case(std::string_view text);

}  // namespace ortune::server
