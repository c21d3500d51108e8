#pragma once

// HTTP/1.1, with no thread for a connection. Nothing else knows Boost.

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "ortune/context.h"

namespace ortune::server {

struct HttpRequest {
  /// Empty if it is absent. `name` is in lower case.
  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }

  std::string method;
  std::string path;  ///< Without the query, and not decoded.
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

/// Takes, from any thread, a function that makes the response on one of the server's own.
using Reply = std::function<void(std::function<HttpResponse()>)>;

struct HttpOptions {
  std::string host;
  int port = 0;
  std::size_t max_body = 0;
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
  explicit HttpServer(HttpOptions options);
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  /// Stops listening, and returns when every request that had begun has been answered.
  ~HttpServer();

  [[nodiscard]] std::string url() const;
  [[nodiscard]] bool is_loopback() const;

  struct State;

 private:
  std::unique_ptr<State> state_;
};

}  // namespace ortune::server
