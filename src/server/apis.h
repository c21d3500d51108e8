#pragma once

// Each API turns a request into tensors for a Service, and its results into a response.

#include <deque>

#include "server/documents.h"
#include "server/service.h"

namespace ortune::server {

using Models = std::deque<Served>;

struct Answer {
  Tensors outputs;  ///< For a task, in the order that the service declares them.
  std::string fingerprint;
};

/// Work for a model.
struct Inference {
  Served* model = nullptr;
  Call call;
  std::function<HttpResponse(const Answer&)> respond;
  std::size_t echoed = 0;  ///< Bytes of the request that the response repeats.
};

/// By its name, or by what it was opened as. With no name, the only one of this task. Throws a
/// Refusal if there is none, or it is still loading.
Served& find_model(Models& models, const std::string& name, std::string_view task = {});
/// Throws a Refusal for more than `limits` allow.
void check_count(std::size_t inputs, const Limits& limits, const char* field = nullptr);

/// The indices at which a tensor of booleans is true.
Document true_indices(const Tensor& flags);

Inference openai_embeddings(Models& models, const HttpRequest& request, const Limits& limits);
Inference openai_transcription(Models& models, const HttpRequest& request);
Document openai_model(const Served& model);
Document openai_error(const Refusal& refusal);

/// In the form of Cohere and Jina.
Inference rerank(Models& models, const HttpRequest& request, const Limits& limits);

Inference kserve_infer(Served& model, const HttpRequest& request, const Limits& limits);
Document kserve_metadata(const Served& model);

std::string_view openapi_document();

}  // namespace ortune::server
