#pragma once

// An asynchronous HTTP/1.1 server. Only it and the workers use Boost.

#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "ortune/context.h"
#include "server/account.h"
#include "server/workers.h"

namespace ortune::server {

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string type = "application/json";
  std::map<std::string, std::string> headers;
  Account account;  ///< It is not sent.
};

inline constexpr const char* kEventStream = "text/event-stream";

/// A server-sent event with one line of data.
inline std::string as_event(const std::string& data) { return "data: " + data + "\n\n"; }

struct HttpRequest {
  /// Empty if it is absent. `name` is in lower case.
  [[nodiscard]] std::string header(const std::string& name) const {
    return headers.contains(name) ? headers.at(name) : "";
  }

  std::string method;
  std::string path;  ///< Without the query, and not decoded.
  std::string query;
  std::map<std::string, std::string> headers;
  std::string body;                               ///< Decompressed.
  std::string id;                                 ///< Made here, and sent back as X-Request-Id.
  std::chrono::steady_clock::time_point arrived;  ///< When its head was whole.
  std::optional<std::chrono::steady_clock::time_point> received;  ///< When its body was.
  CancelToken gone;  ///< Triggered if the client leaves before it has the response.
  /// Starts a stream of events, or adds to it. Only the first piece's head is sent. The response
  /// then ends the stream, and becomes an event if it is none. Safe on any thread, until the reply.
  std::function<void(HttpResponse piece)> send_early;
};

/// Makes a response. If `has_room` is false, memory is short and the response must be small.
using MakeResponse = std::function<HttpResponse(bool has_room)>;
/// Safe on any thread. `make` runs on one of the server's threads, and `bytes` is the size of the
/// data that it will format.
using Reply = std::function<void(std::size_t bytes, MakeResponse make)>;

struct HttpOptions {
  std::string host;
  int port = 0;
  std::size_t max_body = 0;
  std::size_t max_result = 0;
  std::size_t max_connections = 0;
  /// May refuse a request before its body is read.
  std::function<std::optional<HttpResponse>(const HttpRequest&)> screen;
  /// Must call `reply` once. The request lives until then.
  std::function<void(const HttpRequest&, Reply reply)> handle;
  /// Puts the server's own refusals in the form of the request's API.
  std::function<HttpResponse(const HttpRequest&, int status, const std::string& why)> refuse;
  /// Sees every response just before it is sent. The request's body may be gone.
  std::function<void(const HttpRequest&, HttpResponse&)> finish;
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

}  // namespace ortune::server
