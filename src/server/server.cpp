#include "server/server.h"

#include <fmt/ranges.h>

#include <chrono>

#include "server/compression.h"
#include "server/dispatch.h"
#include "server/request_log.h"
#include "server/routes.h"
#include "server/tei.h"

namespace ortune::server {
namespace {

/// No route takes query parameters, but Azure's clients always send their API's version.
bool has_query_parameters(const HttpRequest& request) {
  const bool only_version =
      request.query.starts_with("api-version=") && request.query.find('&') == std::string::npos;
  return !request.query.empty() && !only_version;
}

/// A client can send any word as its method.
std::string_view known_method(std::string_view method) {
  return method == "GET" || method == "HEAD" || method == "POST" ? method : "other";
}

std::string allowed_methods(const HttpRequest& request) {
  Words methods;
  std::string model;
  for (const char* method : {"GET", "HEAD", "POST"}) {
    if (find_route(method, request.path, model)->takes(method)) methods.emplace_back(method);
  }
  return fmt::format("{}", fmt::join(methods, ", "));
}

}  // namespace

struct Server::Impl {
  Impl(Context context, std::vector<ModelEntry> models, ServerOptions given)
      : options(std::move(given)), roster(std::move(context), std::move(models), options) {}

  /// For a request whose body has not been read, so that only its path can name a model.
  [[nodiscard]] HttpResponse refuse_early(const HttpRequest& request,
                                          const Refusal& refusal) const {
    Incoming in{request, roster.current(), options, metrics};
    try {
      check_caller(options, request);
      if (find_route(request.method, request.path, in.model) != nullptr) find_model(in, in.model);
    } catch (const Refusal&) {
      return refusal_for(request.path, refusal);  // There is no model, or none for this caller.
    }
    return about_model(in, refusal_for(request.path, refusal));
  }

  /// The refusal for a request that its head alone rules out.
  [[nodiscard]] std::optional<HttpResponse> screen(const HttpRequest& request) const try {
    check_caller(options, request);
    std::string model;
    const Route* route = find_route(request.method, request.path, model);
    if (route == nullptr) throw Refusal(404, "there is no such route; /openapi.json lists them");
    if (!route->takes(request.method)) {
      HttpResponse response = refuse_early(request, {405, "the route does not take this method"});
      response.headers["Allow"] = allowed_methods(request);
      return response;
    }
    if (coding_named(request.header("content-encoding")) == Coding::unknown) {
      throw Refusal(415, "the body may be compressed only with gzip or deflate");
    }
    require(route->method() == "GET" || !has_query_parameters(request),
            "parameters belong in the body, and not in the URL");
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return refuse_early(request, refusal);
  }

  /// For a request that has passed screen().
  void handle(const HttpRequest& request, const Reply& reply) const {
    Incoming in{request, roster.current(), options, metrics};
    const Route& route = *find_route(request.method, request.path, in.model);
    if (route.infer != nullptr) {
      dispatch(workers, in, route.infer, reply);
      return;
    }
    reply(0, [&route, in](bool /*has_room*/) {
      try {
        return about_model(in, route.page(in));
      } catch (const std::exception&) {
        return about_model(in, refusal_for(in.request.path, current_refusal()));
      }
    });
  }

  /// Counts and logs every request.
  void finish(const HttpRequest& request, HttpResponse& response) {
    using Seconds = std::chrono::duration<double>;
    const auto now = std::chrono::steady_clock::now();
    const auto received = request.received.value_or(now);
    std::string model;
    const Route* route = find_route(request.method, request.path, model);
    const Answered answered{.id = request.id,
                            .method = known_method(request.method),
                            .route = route == nullptr ? std::string_view() : route->path,
                            .status = response.status,
                            .read = Seconds(received - request.arrived).count(),
                            .seconds = Seconds(now - received).count(),
                            .account = response.account};
    if (route != nullptr && route->api == Api::tei) add_tei_headers(answered, response);
    metrics.add(answered);
    if (log && !log->add(answered)) metrics.count(&ServerCounts::dropped_lines);
  }

  ServerOptions options;
  RequestMetrics metrics;
  std::optional<RequestLog> log;
  Roster roster;
  Workers workers;
  std::optional<HttpServer> http;  // Last, so that it ends before what it uses.
};

Server::Server(Context context, std::vector<ModelEntry> models, ServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(context), std::move(models), std::move(options))) {
  Impl& self = *impl_;
  check_access(self.options);
  if (self.options.log_requests) self.log.emplace(self.options.request_log);
  const Limits& limits = self.options.limits;
  self.http.emplace(
      HttpOptions{
          self.options.host, self.options.port, limits.body, limits.result, limits.connections,
          [&self](const HttpRequest& request) { return self.screen(request); },
          [&self](const HttpRequest& request, const Reply& reply) { self.handle(request, reply); },
          [&self](const HttpRequest& request, int status, const std::string& why) {
            return self.refuse_early(request, {status, why, nullptr, Refusal::Flaw::syntax});
          },
          [&self](const HttpRequest& request, HttpResponse& response) {
            self.finish(request, response);
          }},
      self.workers);
}

Server::~Server() = default;

void Server::load() { impl_->roster.load(); }

Reloaded Server::reload(const std::function<std::vector<Listing>()>& list) try {
  Reloaded outcome = impl_->roster.reload(list());
  impl_->metrics.count(outcome.failed.empty() ? &ServerCounts::reloads
                                              : &ServerCounts::failed_reloads);
  return outcome;
} catch (const std::exception&) {
  impl_->metrics.count(&ServerCounts::failed_reloads);
  throw;
}

void Server::stop() {
  impl_->roster.stop();
  impl_->http.reset();
}

std::string Server::url() const { return impl_->http ? impl_->http->url() : ""; }

}  // namespace ortune::server
