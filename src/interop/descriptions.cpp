#include "interop/json.h"

namespace ortune::interop {
namespace {

template <class Loaded>
Json described(const Loaded& loaded, const Json& more) {
  Json members = document(loaded.configuration());
  members["fingerprint"] = loaded.fingerprint();
  members.update(more);
  return members;
}

}  // namespace

Json description(const Session& session) { return described(session, Json::object()); }

Json description(const Embedder& embedder) {
  return described(embedder, {{"dimensions", embedder.dimensions()},
                              {"pooling", to_string(embedder.pooling())},
                              {"normalize", embedder.normalizes()},
                              {"max_tokens", embedder.max_tokens()}});
}

Json description(const Reranker& reranker) {
  return described(reranker, {{"max_tokens", reranker.max_tokens()}});
}

Json description(const Transcriber& transcriber) {
  return described(transcriber, {{"decoder_providers", transcriber.decoder_providers()},
                                 {"languages", transcriber.languages()}});
}

Json description(const Classifier& classifier) {
  return described(
      classifier, {{"preprocessing", classifier.preprocessing()}, {"labels", classifier.labels()}});
}

}  // namespace ortune::interop
