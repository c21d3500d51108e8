#pragma once

// Each API turns a request into a Query for a Service, and the Answer into a response.

#include "server/roster.h"

namespace ortune::server {

inline constexpr const char* kFingerprintHeader = "Ortune-Fingerprint";

/// A request, as a route's handler gets it.
struct Incoming {
  const HttpRequest& request;
  std::shared_ptr<const Models> models;  ///< As they were when it came.
  const ServerOptions& options;
  const RequestMetrics& metrics;
  std::string model;                      ///< The name in the path, if it has one.
  mutable std::shared_ptr<Served> found;  ///< Set by find_model().
};

/// Work for a model.
struct Inference {
  Served* model = nullptr;
  Query query;  ///< If it has no items or files, the model does not run.
  std::function<HttpResponse(const Answer&)> respond;
  std::size_t echoed = 0;  ///< Bytes that the response has besides the results.
  bool by_token = false;   ///< It is for the model's TokenStates.
};

/// The models that a route can use.
struct Purpose {
  InputKind input;
  std::vector<ResultKind> results;  ///< Empty for any.
};

/// The models that suit `purpose`, and have `given` as their name or Hub name unless it is empty. A
/// name in the path takes its place.
Models matching_models(const Incoming& in, const std::string& given,
                       const std::optional<Purpose>& purpose);
/// The first of those. Throws a Refusal if there is none, if there are several and no name, or if
/// it is still loading.
Served& find_model(const Incoming& in, const std::string& given,
                   const std::optional<Purpose>& purpose = {});
/// Names the model that was found in the response's account, and adds the fingerprint's header
/// unless it has its own.
HttpResponse about_model(const Incoming& in, HttpResponse response);
/// Throws a Refusal for more inputs than `limits` allow.
void check_count(std::size_t inputs, const Limits& limits, const char* field = nullptr);
/// Throws a Refusal for a request that lacks the key. With no key, it refuses requests that a web
/// page on another site may have made a browser send.
void check_caller(const ServerOptions& options, const HttpRequest& request);

/// These two throw a Refusal that names `field`.
std::vector<std::int32_t> token_ids(const Json& list, const char* field);
/// From a string, a list of token ids, or a list of either.
std::vector<Item> embedding_items(const Json& input, const char* field, std::size_t most_tokens,
                                  const Limits& limits);

struct Relevance {
  std::size_t index;
  double logit;
  double score;  ///< Clients filter on 0 to 1, so it is the sigmoid, whatever the model declares.
};
std::vector<Relevance> best_first(std::span<const Result> results);
/// The member `query`.
std::string ranking_query(const Json& body);

Inference openai_embeddings(const Incoming& in);
Inference openai_transcription(const Incoming& in);
Inference openai_translation(const Incoming& in);
HttpResponse openai_models(const Incoming& in);
HttpResponse openai_model(const Incoming& in);
Json openai_error(const Refusal& refusal);

/// The API of Cohere and Jina.
Inference rerank(const Incoming& in);

Inference kserve_infer(const Incoming& in);
HttpResponse kserve_metadata(const Incoming& in);
/// Triton's extension.
HttpResponse kserve_config(const Incoming& in);

HttpResponse openapi_document(const Incoming& in);

}  // namespace ortune::server
