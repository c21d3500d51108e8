#include "server/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>

#include "ortune/error.h"
#include "ortune/version.h"
#include "server/apis.h"

namespace ortune::server {
namespace {

constexpr int kClientLeft = 499;

/// Takes as long wherever the two differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  std::size_t difference = given.size() ^ secret.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference |= static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

HttpResponse refusal_for(const std::string& path, const Refusal& refusal) {
  HttpResponse response{refusal.status,
                        json_of(path.starts_with("/v2") ? Document{{"error", refusal.what()}}
                                                        : openai_error(refusal))};
  if (refusal.status == 429 || refusal.status == 503) response.headers["Retry-After"] = "1";
  if (refusal.status == 401) response.headers["WWW-Authenticate"] = "Bearer";
  return response;
}

/// ONNX Runtime has no code for it.
bool is_lack_of_memory(std::string_view why) {
  return std::ranges::any_of(
      std::array{"bad_alloc", "Failed to allocate", "out of memory"},
      [&](const char* sign) { return why.find(sign) != std::string_view::npos; });
}

/// The exception being handled. What the runtime rejects is, after a warm-up, the request's fault.
Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const Error& error) {
    const std::string why = error.message() + (error.cause().empty() ? "" : ": " + error.cause());
    if (error.code() == ErrorCode::cancelled) return {kClientLeft, why};
    if (error.code() == ErrorCode::provider || is_lack_of_memory(why)) return {503, why};
    return {error.code() == ErrorCode::internal || error.code() == ErrorCode::io ? 500 : 400, why};
  } catch (const std::bad_alloc&) {
    return {503, "the server is out of memory"};
  } catch (const std::exception&) {
    return {500, "ortune has a fault; please report this"};
  }
}

std::vector<std::string> segments_of(std::string_view path) {
  std::vector<std::string> segments;
  for (const char c : path) {
    if (c == '/' || segments.empty()) segments.emplace_back();
    if (c != '/') segments.back() += c;
  }
  return segments;
}

/// What a path leads to.
struct Route {
  std::string_view method;
  std::function<HttpResponse()> page;
  std::function<Inference()> inference;
};

HttpResponse json_response(const Document& document, int status = 200) {
  return {status, json_of(document)};
}

}  // namespace

Served& find_model(Models& models, const std::string& name, std::string_view task) {
  std::vector<Served*> found;
  for (Served& each : models) {
    const std::string& source = each.entry.model.name();
    const bool named = name == each.entry.name ||
                       (source.starts_with("hf:") && (name == source || "hf:" + name == source));
    if ((named || (name.empty() && !task.empty())) &&
        (task.empty() || task == each.entry.options.task)) {
      found.push_back(&each);
    }
  }
  if (found.empty()) {
    throw Refusal(404,
                  fmt::format("there is no model `{:.100}`{}; /v1/models lists them", name,
                              task.empty() ? "" : fmt::format(" for `{}`", task)),
                  "model");
  }
  require(!name.empty() || found.size() == 1, "`model` is needed, since there are several",
          "model");
  if (!found[0]->ready) throw Refusal(503, "the model is still loading");
  return *found[0];
}

void check_count(std::size_t inputs, const Limits& limits, const char* field) {
  if (inputs > limits.inputs) {
    throw Refusal(413, fmt::format("a request may have {} inputs", limits.inputs), field);
  }
}

struct Server::Impl {
  [[nodiscard]] std::vector<Measured> measure() const {
    std::vector<Measured> all;
    for (const Served& model : models) {
      Measured& each = all.emplace_back(Measured{
          {model.entry.name, model.entry.options.task, model.ready}, model.metrics.counts()});
      if (!each.status.ready || !model.service.batcher) continue;
      each.status.configuration = model.service.configuration;
      each.status.placement = model.placement;
      each.status.work = model.service.batcher->stats();
      std::ranges::sort(each.status.latencies = each.requests.latest);
    }
    return all;
  }

  [[nodiscard]] HttpResponse status_page() const {
    std::vector<ModelStatus> all;
    for (Measured& each : measure()) all.push_back(std::move(each.status));
    return {.body = options.status_page(all), .type = "text/html; charset=utf-8"};
  }

  [[nodiscard]] HttpResponse list_models() const {
    Document list = Document::array();
    for (const Served& model : models) list.push_back(openai_model(model));
    return json_response({{"object", "list"}, {"data", list}});
  }

  [[nodiscard]] HttpResponse readiness() const {
    const bool ready =
        std::ranges::all_of(models, [](const Served& each) { return each.ready.load(); });
    return json_response({{"ready", ready}}, ready ? 200 : 503);
  }

  /// `/v2/models/NAME[/versions/1][/ready|/infer]`.
  Route kserve_route(std::vector<std::string> parts, const HttpRequest& request) {
    if (parts.size() >= 5 && parts[3] == "versions" && parts[4] == "1") {
      parts.erase(parts.begin() + 3, parts.begin() + 5);
    }
    const auto model = [this, name = parts[2]]() -> Served& { return find_model(models, name); };
    if (parts.size() == 3) return {"GET", [=] { return json_response(kserve_metadata(model())); }};
    if (parts.size() == 4 && parts[3] == "ready") {
      return {"GET",
              [=] { return json_response({{"name", model().entry.name}, {"ready", true}}); }};
    }
    if (parts.size() > 4 || parts[3] != "infer") return {};
    return {"POST", {}, [this, model, &request] {
              return kserve_infer(model(), request, options.limits);
            }};
  }

  Route route(const HttpRequest& request) {
    const std::string& path = request.path;
    if (path == "/v1/embeddings") {
      return {"POST", {}, [&] { return openai_embeddings(models, request, options.limits); }};
    }
    if (path == "/v1/rerank") {
      return {"POST", {}, [&] { return rerank(models, request, options.limits); }};
    }
    if (path == "/v1/audio/transcriptions") {
      return {"POST", {}, [&] { return openai_transcription(models, request); }};
    }
    if (path == "/v1/models") return {"GET", [&] { return list_models(); }};
    if (path == "/v2/health/live") return {"GET", [] { return json_response({{"live", true}}); }};
    if (path == "/v2/health/ready") return {"GET", [&] { return readiness(); }};
    if (path == "/v2") {
      return {"GET", [] {
                return json_response({{"name", "ortune"},
                                      {"version", version()},
                                      {"extensions", Document::array({"binary_tensor_data"})}});
              }};
    }
    if (path == "/" && options.status_page) return {"GET", [&] { return status_page(); }};
    if (path == "/openapi.json") {
      return {"GET", [] { return HttpResponse{.body = std::string(openapi_document())}; }};
    }
    if (path == "/metrics") {
      return {"GET", [&] {
                return HttpResponse{200, prometheus_text(measure()),
                                    "text/plain; version=0.0.4; charset=utf-8"};
              }};
    }
    const std::vector<std::string> parts = segments_of(path);
    if (path.starts_with("/v2/models/")) return kserve_route(parts, request);
    if (!path.starts_with("/v1/models/") || parts.size() > 3) return {};
    return {"GET", [this, name = parts[2]] {
              return json_response(openai_model(find_model(models, name)));
            }};
  }

  std::optional<HttpResponse> screen(const HttpRequest& request) {
    const auto refuse = [&](int status, const char* why) {
      return refusal_for(request.path, {status, why});
    };
    std::string given = request.header("authorization");
    if (given.starts_with("bearer ")) given[0] = 'B';
    if (!options.api_key.empty() && !request.path.starts_with("/v2/health/") &&
        !is_same_secret(given, "Bearer " + options.api_key)) {
      return refuse(401, "pass the server's key as `Authorization: Bearer KEY`");
    }
    const std::string_view method = route(request).method;
    if (method.empty()) return refuse(404, "there is no such route; /openapi.json lists them");
    if (method != (request.method == "HEAD" ? "GET" : request.method)) {
      HttpResponse response = refuse(405, "the route does not take this method");
      response.headers["Allow"] = method == "GET" ? "GET, HEAD" : "POST";
      return response;
    }
    const std::string encoding = request.header("content-encoding");
    if (!encoding.empty() && encoding != "identity") {
      return refuse(415, "the body must not be compressed");
    }
    return std::nullopt;
  }

  static void submit(Inference work, const HttpRequest& request, const Reply& reply) {
    const auto start = std::chrono::steady_clock::now();
    Served& model = work.model;
    Request queued{.inputs = std::move(work.inputs), .cancel = request.gone};
    const auto held = model.service.prepare ? model.service.prepare(queued) : nullptr;
    const auto done = [&model, respond = std::move(work.respond), path = request.path, reply, start,
                       held](Tensors outputs, std::exception_ptr error) {
      reply([&model, respond, path, start, outputs = std::move(outputs), error = std::move(error)] {
        HttpResponse response;
        try {
          if (error) std::rethrow_exception(error);
          response = respond(outputs);
        } catch (const std::exception&) {
          response = refusal_for(path, current_refusal());
        }
        model.metrics.add(
            response.status,
            std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        return response;
      });
    };
    if (model.service.batcher && model.service.batcher->try_submit(std::move(queued), done)) return;
    model.metrics.add(429, 0);
    throw Refusal(429, "the queue is full");
  }

  void handle(const HttpRequest& request, const Reply& reply) {
    HttpResponse response;
    try {
      const Route found = route(request);
      if (found.inference) {
        submit(found.inference(), request, reply);
        return;
      }
      response = found.page();
    } catch (const std::exception&) {
      response = refusal_for(request.path, current_refusal());
    }
    reply([response = std::move(response)] { return response; });
  }

  Context context;
  ServerOptions options;
  Models models;
  std::optional<HttpServer> http;  // Last, so that it ends before what it uses.
};

Server::Server(Context context, std::vector<ModelEntry> models, ServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(context), std::move(options))) {
  Impl& self = *impl_;
  for (ModelEntry& entry : models) self.models.emplace_back(std::move(entry));
  const HttpServer& http = self.http.emplace(HttpOptions{
      self.options.host, self.options.port, self.options.limits.body,
      self.options.limits.connections,
      [&self](const HttpRequest& request) { return self.screen(request); },
      [&self](const HttpRequest& request, const Reply& reply) { self.handle(request, reply); },
      [](const HttpRequest& request, int status, const std::string& why) {
        return refusal_for(request.path, {status, why});
      }});
  if (!http.is_loopback() && self.options.api_key.empty()) {
    self.context.log(LogLevel::warning,
                     "anyone who can reach this machine can use the server; set ORTUNE_API_KEY");
  }
}

Server::~Server() = default;

void Server::load() {
  for (Served& model : impl_->models) {
    model.service = load_service(impl_->context, model.entry, impl_->options.batching);
    try {
      if (impl_->options.explain) model.placement = impl_->options.explain(model.entry);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      impl_->context.log(LogLevel::debug, error.what());
    }
    model.ready = true;
  }
}

std::string Server::url() const { return impl_->http ? impl_->http->url() : ""; }

}  // namespace ortune::server
