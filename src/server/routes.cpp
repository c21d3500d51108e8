#include "server/routes.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/strings.h"
#include "ortune/version.h"

namespace ortune::server {
namespace {

std::vector<ModelStatus> statuses_of(const Models& models) {
  std::vector<ModelStatus> all;
  for (const Served& model : models) {
    ModelStatus& each = all.emplace_back(ModelStatus{model.metrics.counts(), model.entry.name,
                                                     std::string(model.spec().name), model.loaded});
    if (!each.ready) continue;
    each.failed = !model.is_ready();
    each.configuration = model.service->loaded().configuration();
    each.placement = model.placement;
    each.work = model.service->stats();
    std::ranges::sort(each.latencies);
  }
  return all;
}

HttpResponse show_status(const Incoming& in) {
  if (!in.options.status_page) throw Refusal(404, "this server has no status page");
  return {200, in.options.status_page(statuses_of(in.models)), "text/html; charset=utf-8"};
}

HttpResponse show_metrics(const Incoming& in) {
  return {200, prometheus_text(statuses_of(in.models)), "text/plain; version=0.0.4; charset=utf-8"};
}

HttpResponse describe_server(const Incoming& /*in*/) {
  return json_response({{"name", "ortune"},
                        {"version", version()},
                        {"extensions", Json::array({"binary_tensor_data"})}});
}

HttpResponse server_liveness(const Incoming& /*in*/) { return json_response({{"live", true}}); }

HttpResponse server_readiness(const Incoming& in) {
  const bool ready = std::ranges::all_of(in.models, &Served::is_ready);
  return json_response({{"ready", ready}}, ready ? 200 : 503);
}

HttpResponse model_readiness(const Incoming& in) {
  const Served& model = find_model(in, in.model);
  const bool ready = model.is_ready();
  return json_response(
      {{"name", model.entry.name}, {"ready", ready}, {"fingerprint", model.fingerprint()}},
      ready ? 200 : 503);
}

constexpr auto kRoutes = std::to_array<Route>({
    {"/v1/embeddings", "Embed texts, as OpenAI does", nullptr, openai_embeddings, "EmbeddingList",
     "Embeddings"},
    {"/v1/audio/transcriptions", "Transcribe audio, as OpenAI does", nullptr, openai_transcription,
     "Transcript", "Transcription", "text/plain"},
    {"/v1/audio/translations", "Translate speech into English, as OpenAI does", nullptr,
     openai_translation, "Transcript", "Transcription", "text/plain"},
    {"/v1/rerank", "Order documents, as Cohere and Jina do", nullptr, rerank, "Ranking", "Rerank"},
    {"/v2/rerank", "The same, for Cohere's newer clients", nullptr, rerank, "Ranking", "Rerank"},
    {"/predict", "Classify texts, as TEI does", nullptr, tei_predict, "Predictions", "Predict"},
    {"/v1/models", "List the models", openai_models, nullptr, "ModelList"},
    {"/v1/models/{model}", "Describe a model", openai_model, nullptr, "Model"},
    {"/v2", "KServe: describe the server", describe_server},
    {"/v2/health/live", "KServe: whether the server runs", server_liveness},
    {"/v2/health/ready", "KServe: whether every model is warm and working", server_readiness},
    {"/v2/models/{model}", "KServe: a model's inputs and outputs", kserve_metadata, nullptr,
     "ModelMetadata"},
    {"/v2/models/{model}/ready", "KServe: whether a model is warm and working", model_readiness,
     nullptr, "ModelReadiness"},
    {"/v2/models/{model}/infer", "KServe: run a model", nullptr, kserve_infer, "Inferred", "Infer",
     "application/octet-stream"},
    {"/metrics", "Prometheus metrics", show_metrics, nullptr, nullptr, nullptr, "text/plain"},
    {"/openapi.json", "This document", openapi_document},
    {"/", "The status page", show_status, nullptr, nullptr, nullptr, "text/html"},
});

}  // namespace

std::span<const Route> all_routes() { return kRoutes; }

const Route* find_route(const std::string& path, std::string& model) {
  std::string pattern = path;
  if (path.starts_with("/v1/models/") || path.starts_with("/v2/models/")) {
    Words parts = split(path, '/');
    // KServe's routes may name a version, and every model has only version 1.
    if (parts[1] == "v2" && parts.size() >= 6 && parts[4] == "versions" && parts[5] == "1") {
      parts.erase(parts.begin() + 4, parts.begin() + 6);
    }
    model = std::exchange(parts[3], "{model}");
    pattern = fmt::format("{}", fmt::join(parts, "/"));
  }
  const auto found = std::ranges::find(all_routes(), pattern, &Route::path);
  return found == all_routes().end() ? nullptr : &*found;
}

}  // namespace ortune::server
