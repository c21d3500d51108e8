#pragma once

// Each API turns a request into a Query for a Service, and the Answer into a response.

#include <atomic>
#include <deque>

#include "server/health.h"
#include "server/task_tensors.h"

namespace ortune::server {

inline constexpr const char* kFingerprintHeader = "Ortune-Fingerprint";

struct Served {
  explicit Served(ModelEntry given) : entry(std::move(given)) {}

  [[nodiscard]] const TaskSpec& spec() const { return entry.task->spec(); }
  [[nodiscard]] bool is_ready() const { return loaded && health->works(); }
  /// That of a request with no parameters. The model must be loaded.
  [[nodiscard]] const std::string& fingerprint() const { return service->sample().fingerprint; }

  ModelEntry entry;
  CancelToken loading;  ///< Stops the loading, and is never triggered after it.
  // These four are set once `loaded` is.
  std::unique_ptr<Service> service;
  Signature signature;
  std::optional<Placement> placement;
  std::unique_ptr<Health> health;
  std::atomic<bool> loaded = false;
  RequestMetrics metrics;
};

using Models = std::deque<Served>;

/// A request, as a route's handler gets it.
struct Incoming {
  const HttpRequest& request;
  Models& models;
  const ServerOptions& options;
  std::string model;                      ///< The name in the path, if it has one.
  mutable const Served* found = nullptr;  ///< Set by find_model(), for with_fingerprint().
};

/// Work for a model.
struct Inference {
  Served* model = nullptr;
  Query query;
  std::function<HttpResponse(const Answer&)> respond;
  std::size_t echoed = 0;  ///< Bytes of the request that the response repeats.
};

/// The models that a route can use.
struct Purpose {
  InputKind input;
  ResultKind result;
};

/// Finds a model by its name or its Hub name. With no name, it finds the only one that suits
/// `purpose`. Throws a Refusal if there is none, or it is still loading.
Served& find_model(const Incoming& in, const std::string& name,
                   std::optional<Purpose> purpose = {});
/// Adds the fingerprint's header for the model that was found, unless the response has its own.
HttpResponse with_fingerprint(const Incoming& in, HttpResponse response);
/// Throws a Refusal for more inputs than `limits` allow.
void check_count(std::size_t inputs, const Limits& limits, const char* field = nullptr);
/// Throws a Refusal for a request that lacks the key. With no key, it refuses requests that a web
/// page on another site may have made a browser send.
void check_caller(const ServerOptions& options, const HttpRequest& request);

Inference openai_embeddings(const Incoming& in);
Inference openai_transcription(const Incoming& in);
Inference openai_translation(const Incoming& in);
HttpResponse openai_models(const Incoming& in);
HttpResponse openai_model(const Incoming& in);
Json openai_error(const Refusal& refusal);

/// The API of Cohere and Jina.
Inference rerank(const Incoming& in);

/// The API of Hugging Face's Text Embeddings Inference (TEI).
Inference tei_predict(const Incoming& in);
Json tei_error(const Refusal& refusal);

Inference kserve_infer(const Incoming& in);
HttpResponse kserve_metadata(const Incoming& in);

HttpResponse openapi_document(const Incoming& in);

}  // namespace ortune::server
