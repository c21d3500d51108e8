#pragma once

// The API of Hugging Face's Text Embeddings Inference (TEI).

#include "server/apis.h"

namespace ortune::server {

Inference tei_embed(const Incoming& in);
Inference tei_embed_all(const Incoming& in);
Inference tei_embed_sparse(const Incoming& in);
Inference tei_similarity(const Incoming& in);
Inference tei_rerank(const Incoming& in);
Inference tei_predict(const Incoming& in);
/// Does what the request's fields and its model suggest.
Inference tei_default(const Incoming& in);

Inference tei_tokenize(const Incoming& in);
Inference tei_decode(const Incoming& in);
HttpResponse tei_info(const Incoming& in);
HttpResponse tei_health(const Incoming& in);

/// Those of the OpenAPI document that these routes name.
Json tei_schemas();

HttpResponse tei_error(const Refusal& refusal);
/// Adds the headers in which TEI tells what a request took.
void add_tei_headers(const Answered& request, HttpResponse& response);

/// Throws the Refusal that TEI has for an empty list.
void refuse_empty(const Json& list, const char* field);

}  // namespace ortune::server
