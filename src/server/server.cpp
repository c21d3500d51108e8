#include "server/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "base/strings.h"
#include "ortune/error.h"
#include "ortune/version.h"
#include "server/access.h"
#include "server/apis.h"
#include "server/dispatch.h"
#include "tasks/list.h"

namespace ortune::server {
namespace {

/// What a path leads to.
struct Route {
  std::string_view method;
  std::function<HttpResponse()> page;
  std::function<Inference()> inference;
};

HttpResponse json_response(const Json& document, int status = 200) {
  return {status, dump_json(document)};
}

/// No route takes query parameters, but Azure's clients always send their API's version.
bool has_query_parameters(const HttpRequest& request) {
  const bool only_version =
      request.query.starts_with("api-version=") && request.query.find('&') == std::string::npos;
  return !request.query.empty() && !only_version;
}

/// Logs and reports to `shared`, but is cancelled by the model's own token.
Context context_of(const Context& shared, const Served& model) {
  ContextOptions own = shared.options();
  own.cancel = model.loading;
  own.log = [shared](LogLevel level, std::string_view text) { shared.log(level, text); };
  own.progress = [shared](const Progress& progress) { shared.report(progress); };
  return Context(std::move(own));
}

bool runs_on_device(const Configuration& configuration) {
  return std::ranges::any_of(configuration.providers, [](const std::string& provider) {
    return provider.substr(0, provider.find(':')) != "cpu";
  });
}

}  // namespace

Served& find_model(Models& models, const std::string& name, std::optional<Purpose> purpose) {
  const auto suits = [&](const TaskSpec* task) {
    return !purpose || (task->result == purpose->result && takes(*task, purpose->input));
  };
  std::vector<Served*> found;
  for (Served& each : models) {
    const std::string& source = each.entry.task->model().name();
    const bool named = name == each.entry.name ||
                       (source.starts_with("hf:") && (name == source || "hf:" + name == source));
    if ((named || (name.empty() && purpose)) && suits(&each.spec())) found.push_back(&each);
  }
  if (found.empty()) {
    const std::string_view task = (*std::ranges::find_if(all_tasks(), suits))->name;
    throw Refusal(404,
                  fmt::format("there is no model `{:.100}`{}; /v1/models lists them", name,
                              purpose ? fmt::format(" for `{}`", task) : ""),
                  "model");
  }
  require(!name.empty() || found.size() == 1, "`model` is needed, since there are several",
          "model");
  if (!found[0]->loaded) throw Refusal(503, "the model is still loading");
  return *found[0];
}

void check_count(std::size_t inputs, const Limits& limits, const char* field) {
  if (inputs > limits.inputs) {
    throw Refusal(413, fmt::format("a request may have {} inputs", limits.inputs), field);
  }
}

struct Server::Impl {
  [[nodiscard]] std::vector<ModelMetrics> measure() const {
    std::vector<ModelMetrics> all;
    for (const Served& model : models) {
      ModelMetrics& each = all.emplace_back(
          ModelMetrics{{model.entry.name, std::string(model.spec().name), model.loaded},
                       model.metrics.counts()});
      if (!each.status.ready) continue;
      each.status.failed = !model.is_ready();
      each.status.configuration = model.service->loaded().configuration();
      each.status.placement = model.placement;
      each.status.work = model.service->stats();
      std::ranges::sort(each.status.latencies = each.requests.latest);
    }
    return all;
  }

  [[nodiscard]] HttpResponse status_page() const {
    std::vector<ModelStatus> all;
    for (ModelMetrics& each : measure()) all.push_back(std::move(each.status));
    return {.body = options.status_page(all), .type = "text/html; charset=utf-8"};
  }

  [[nodiscard]] HttpResponse list_models() const {
    Json list = Json::array();
    for (const Served& model : models) list.push_back(openai_model(model));
    return json_response({{"object", "list"}, {"data", list}});
  }

  [[nodiscard]] HttpResponse readiness() const {
    const bool ready = std::ranges::all_of(models, &Served::is_ready);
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
      return {"GET", [=] {
                const bool ready = model().is_ready();
                return json_response({{"name", model().entry.name}, {"ready", ready}},
                                     ready ? 200 : 503);
              }};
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
    if (path == "/v1/rerank" || path == "/v2/rerank") {
      return {"POST", {}, [&] { return rerank(models, request, options.limits); }};
    }
    if (path == "/predict") {
      return {"POST", {}, [&] { return tei_predict(models, request, options.limits); }};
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
                                      {"extensions", Json::array({"binary_tensor_data"})}});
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
    const std::vector<std::string> parts =
        split(std::string_view(path).substr(path.starts_with('/') ? 1 : 0), '/');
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
    try {
      check_caller(options, request);
    } catch (const Refusal& refusal) {
      return refusal_for(request.path, refusal);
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
    if (method == "POST" && has_query_parameters(request)) {
      return refuse(400, "parameters belong in the body, and not in the URL");
    }
    return std::nullopt;
  }

  void handle(const HttpRequest& request, const Reply& reply) {
    const Route found = route(request);
    if (found.inference) {
      dispatch(workers, request, found.inference, reply);
      return;
    }
    reply(0, [page = found.page, &request](bool /*has_room*/) {
      try {
        return page();
      } catch (const std::exception&) {
        return refusal_for(request.path, current_refusal());
      }
    });
  }

  void load(Served& model) {
    const Context own = context_of(context, model);
    own.throw_if_cancelled();
    BatcherOptions batching = options.batching;
    batching.max_result = options.limits.result;
    model.service = std::make_unique<Service>(own, model.entry, batching);
    model.signature = signature_of(*model.service);
    try {
      if (options.explain) model.placement = options.explain(own, model.entry);
    } catch (const Error& error) {
      context.log(LogLevel::debug, error.what());
    }
    const std::scoped_lock lock(loading);
    own.throw_if_cancelled();
    model.health =
        std::make_unique<Health>(context, model.entry.name, model.service->check(),
                                 runs_on_device(model.service->loaded().configuration()));
    model.loaded = true;
  }

  Context context;
  ServerOptions options;
  std::mutex loading;  ///< So that no model is both loaded and cancelled.
  Models models;
  Workers workers;
  std::optional<HttpServer> http;  // Last, so that it ends before what it uses.
};

Server::Server(Context context, std::vector<ModelEntry> models, ServerOptions options)
    : impl_(std::make_unique<Impl>(std::move(context), std::move(options))) {
  Impl& self = *impl_;
  check_access(self.options);
  for (ModelEntry& entry : models) self.models.emplace_back(std::move(entry));
  const Limits& limits = self.options.limits;
  self.http.emplace(
      HttpOptions{
          self.options.host, self.options.port, limits.body, limits.result, limits.connections,
          [&self](const HttpRequest& request) { return self.screen(request); },
          [&self](const HttpRequest& request, const Reply& reply) { self.handle(request, reply); },
          [](const HttpRequest& request, int status, const std::string& why) {
            return refusal_for(request.path, {status, why});
          }},
      self.workers);
}

Server::~Server() = default;

void Server::load() {
  for (Served& model : impl_->models) impl_->load(model);
}

void Server::stop() {
  {
    const std::scoped_lock lock(impl_->loading);
    for (const Served& model : impl_->models) {
      if (!model.loaded) model.loading.cancel();
    }
  }
  impl_->http.reset();
}

std::string Server::url() const { return impl_->http ? impl_->http->url() : ""; }

}  // namespace ortune::server
