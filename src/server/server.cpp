#include "server/server.h"

#include <fmt/format.h>

#include <algorithm>
#include <mutex>

#include "server/dispatch.h"
#include "server/routes.h"
#include "tasks/list.h"

namespace ortune::server {
namespace {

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
  // Only a plan knows of the providers of further modules.
  if (configuration.plan && !configuration.plan->device.empty()) return true;
  return std::ranges::any_of(configuration.providers, [](const std::string& provider) {
    return provider.substr(0, provider.find(':')) != "cpu";
  });
}

}  // namespace

Served& find_model(const Incoming& in, const std::string& name, std::optional<Purpose> purpose) {
  const auto suits = [&](const TaskSpec* task) {
    return !purpose || (task->result == purpose->result && takes(*task, purpose->input));
  };
  std::vector<Served*> found;
  for (Served& each : in.models) {
    const std::string& source = each.entry.task->model().name();
    const bool named = name == each.entry.name || (purpose && name == each.entry.alias) ||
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
  in.found = found[0];
  return *found[0];
}

HttpResponse with_fingerprint(const Incoming& in, HttpResponse response) {
  if (in.found != nullptr) {
    response.headers.try_emplace(kFingerprintHeader, in.found->fingerprint());
  }
  return response;
}

void check_count(std::size_t inputs, const Limits& limits, const char* field) {
  if (inputs > limits.inputs) {
    throw Refusal(413, fmt::format("a request may have {} inputs", limits.inputs), field);
  }
}

struct Server::Impl {
  /// For a request whose body has not been read, so that only its path can name a model.
  [[nodiscard]] HttpResponse refuse_early(const HttpRequest& request, const Refusal& refusal) {
    Incoming in{request, models, options};
    try {
      check_caller(options, request);
      if (find_route(request.path, in.model) != nullptr) find_model(in, in.model);
    } catch (const Refusal&) {
      return refusal_for(request.path, refusal);  // There is no model, or none for this caller.
    }
    return with_fingerprint(in, refusal_for(request.path, refusal));
  }

  /// The refusal for a request that its head alone rules out.
  [[nodiscard]] std::optional<HttpResponse> screen(const HttpRequest& request) try {
    check_caller(options, request);
    std::string model;
    const Route* route = find_route(request.path, model);
    if (route == nullptr) throw Refusal(404, "there is no such route; /openapi.json lists them");
    if (route->method() != (request.method == "HEAD" ? "GET" : request.method)) {
      HttpResponse response = refuse_early(request, {405, "the route does not take this method"});
      response.headers["Allow"] = route->method() == "GET" ? "GET, HEAD" : "POST";
      return response;
    }
    const std::string encoding = request.header("content-encoding");
    if (!encoding.empty() && encoding != "identity") {
      throw Refusal(415, "the body must not be compressed");
    }
    require(route->method() == "GET" || !has_query_parameters(request),
            "parameters belong in the body, and not in the URL");
    return std::nullopt;
  } catch (const Refusal& refusal) {
    return refuse_early(request, refusal);
  }

  /// For a request that has passed screen().
  void handle(const HttpRequest& request, const Reply& reply) {
    Incoming in{request, models, options};
    const Route& route = *find_route(request.path, in.model);
    if (route.infer != nullptr) {
      dispatch(workers, in, route.infer, reply);
      return;
    }
    reply(0, [&route, in](bool /*has_room*/) {
      try {
        return with_fingerprint(in, route.page(in));
      } catch (const std::exception&) {
        return with_fingerprint(in, refusal_for(in.request.path, current_refusal()));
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
          [&self](const HttpRequest& request, int status, const std::string& why) {
            return self.refuse_early(request, {status, why});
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
