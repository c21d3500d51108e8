#include "server/routes.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "base/strings.h"
#include "ortune/version.h"
#include "server/tei.h"

namespace ortune::server {
namespace {

std::vector<ModelStatus> statuses_of(const Incoming& in) {
  std::vector<ModelStatus> all;
  for (const auto& served : *in.models) {
    const Served& model = *served;
    ModelStatus& each =
        all.emplace_back(ModelStatus{in.metrics.of_model(model.entry.name), model.entry.name,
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
  return {200, in.options.status_page(statuses_of(in)), "text/html; charset=utf-8"};
}

HttpResponse show_metrics(const Incoming& in) {
  return {200, prometheus_text(statuses_of(in), in.metrics.of_server()),
          "text/plain; version=0.0.4; charset=utf-8"};
}

HttpResponse describe_server(const Incoming& /*in*/) {
  return json_response(
      {{"name", "ortune"},
       {"version", version()},
       {"extensions", Json::array({"binary_tensor_data", "model_configuration"})}});
}

HttpResponse server_liveness(const Incoming& /*in*/) { return json_response({{"live", true}}); }

HttpResponse server_readiness(const Incoming& in) {
  const bool ready = std::ranges::all_of(*in.models, &Served::is_ready);
  return json_response({{"ready", ready}}, ready ? 200 : 503);
}

HttpResponse model_readiness(const Incoming& in) {
  const Served& model = find_model(in, in.model);
  const bool ready = model.is_ready();
  return json_response(
      {{"name", model.entry.name}, {"ready", ready}, {"fingerprint", model.fingerprint()}},
      ready ? 200 : 503);
}

std::vector<Route> openai_routes() {
  return {
      {"/v1/audio/transcriptions", "Transcribe audio, as OpenAI does", nullptr,
       openai_transcription, "Transcript", "Transcription", "text/plain"},
      {"/v1/audio/translations", "Translate speech into English, as OpenAI does", nullptr,
       openai_translation, "Transcript", "Transcription", "text/plain"},
      {"/v1/rerank", "Order documents, as Cohere and Jina do", nullptr, rerank, "Ranking",
       "Rerank"},
      {"/v2/rerank", "The same, for Cohere's newer clients", nullptr, rerank, "Ranking", "Rerank"},
      {"/v1/models", "List the models", openai_models, nullptr, "ModelList"},
      {"/v1/models/{model}", "Describe a model", openai_model, nullptr, "Model"},
      {"/metrics", "Prometheus metrics", show_metrics, nullptr, nullptr, nullptr, "text/plain"},
      {"/openapi.json", "This document", openapi_document},
      {"/", "The status page", show_status, nullptr, nullptr, nullptr, "text/html"},
  };
}

/// OpenAI's, which TEI has too.
std::vector<Route> embeddings_routes() {
  return {
      {"/v1/embeddings", "Embed texts, as OpenAI does", nullptr, openai_embeddings, "EmbeddingList",
       "Embeddings"},
      {"/embeddings", "The same, where TEI has it too", nullptr, openai_embeddings, "EmbeddingList",
       "Embeddings"},
  };
}

std::vector<Route> tei_routes() {
  return {
      {"/embed", "TEI: a vector for each text", nullptr, tei_embed, "Vectors", "Embed"},
      {"/embed_all", "TEI: a vector for each token", nullptr, tei_embed_all, "TokenVectors",
       "EmbedPlain"},
      {"/embed_sparse", "TEI: a sparse vector for each text", nullptr, tei_embed_sparse,
       "SparseVectors", "EmbedPlain"},
      {"/similarity", "TEI: the cosine of one text with each of some others", nullptr,
       tei_similarity, "Numbers", "Similarity"},
      {"/rerank", "TEI: order texts", nullptr, tei_rerank, "Ranks", "RerankTexts"},
      {"/predict", "TEI: classify texts", nullptr, tei_predict, "Predictions", "Predict"},
      {"/", "TEI: one of its routes, by the fields and the model", nullptr, tei_default, "List",
       "AnyOfTei"},
      {"/tokenize", "TEI: the tokens of texts", nullptr, tei_tokenize, "TokenLists", "Tokenize"},
      {"/decode", "TEI: the texts of token ids", nullptr, tei_decode, "Strings", "Decode"},
      {"/info", "TEI: describe the model", tei_info, nullptr, "Info"},
      {"/health", "TEI: whether the models are warm and working", tei_health},
  };
}

std::vector<Route> kserve_routes() {
  return {
      {"/v2", "KServe: describe the server", describe_server},
      {"/v2/health/live", "KServe: whether the server runs", server_liveness},
      {"/v2/health/ready", "KServe: whether every model is warm and working", server_readiness},
      {"/v2/models/{model}", "KServe: a model's inputs and outputs", kserve_metadata, nullptr,
       "ModelMetadata"},
      {"/v2/models/{model}/config", "Triton: a model's configuration", kserve_config, nullptr,
       "ModelConfig"},
      {"/v2/models/{model}/ready", "KServe: whether a model is warm and working", model_readiness,
       nullptr, "ModelReadiness"},
      {"/v2/models/{model}/infer", "KServe: run a model", nullptr, kserve_infer, "Inferred",
       "Infer", "application/octet-stream"},
  };
}

/// `path` as the table has it.
std::string pattern_of(const std::string& path, std::string& model) {
  const bool is_base = path.starts_with("/models/");
  if (!is_base && !path.starts_with("/v1/models/") && !path.starts_with("/v2/models/")) return path;
  Words parts = split(path, '/');
  // KServe's routes may name a version, and every model has only version 1.
  if (parts[1] == "v2" && parts.size() >= 6 && parts[4] == "versions" && parts[5] == "1") {
    parts.erase(parts.begin() + 4, parts.begin() + 6);
  }
  if (is_base && parts.size() == 4 && parts[3].empty()) parts.pop_back();
  model = std::exchange(parts[is_base ? 2 : 3], "{model}");
  return fmt::format("{}", fmt::join(parts, "/"));
}

}  // namespace

std::span<const Route> all_routes() {
  static const std::vector<Route> routes = [] {
    std::vector<Route> all;
    // A TEI server has one model, so its clients can name one only in their base URL.
    const auto add = [&all](Api api, const std::vector<Route>& some, bool under_each_model) {
      for (Route each : some) {
        each.api = api;
        all.push_back(each);
        each.path = "/models/{model}" + (each.path == "/" ? "" : each.path);
        if (under_each_model) all.push_back(each);
      }
    };
    add(Api::openai, embeddings_routes(), true);
    add(Api::openai, openai_routes(), false);
    add(Api::tei, tei_routes(), true);
    add(Api::kserve, kserve_routes(), false);
    return all;
  }();
  return routes;
}

const Route* find_route(std::string_view method, const std::string& path, std::string& model) {
  const std::string pattern = pattern_of(path, model);
  const Route* other = nullptr;
  for (const Route& each : all_routes()) {
    if (each.path != pattern) continue;
    if (each.takes(method)) return &each;
    other = &each;
  }
  return other;
}

Api api_of(const std::string& path) {
  std::string model;
  if (const Route* route = find_route("POST", path, model)) return route->api;
  if (path.starts_with("/models/")) return Api::tei;
  return path.starts_with("/v2") ? Api::kserve : Api::openai;
}

}  // namespace ortune::server
