// Loaded models: sessions, the batcher and the four tasks.

#include "capi/bridge.h"

// NOLINTBEGIN(readability-identifier-naming)
struct ortune_session {
  ortune::Session value;
};
struct ortune_batcher {
  ortune::Batcher value;
};
struct ortune_embedder {
  ortune::Embedder value;
};
struct ortune_reranker {
  ortune::Reranker value;
};
struct ortune_transcriber {
  ortune::Transcriber value;
};
struct ortune_classifier {
  ortune::Classifier value;
};
// NOLINTEND(readability-identifier-naming)

namespace ortune::capi {
namespace {

template <class Handle>
const auto& loaded(const Handle* handle) {
  return required(handle, "the handle").value;
}

template <class Handle, class Load>
ortune_status load_task(const ortune_model* model, const ortune_load_options* options,
                        Handle** handle, Load how) {
  return produce(handle, [&] {
    const auto& [context, value] = required(model, "the model");
    return (options_of(options).*how)(context, value);
  });
}

template <class Handle>
ortune_status describe_task(const Handle* handle, ortune_result** json) {
  return produce(json, [&] { return interop::description(loaded(handle)); });
}

Batcher::Done answering(ortune_done done, void* user) {
  return [done, user](Tensors outputs, const std::exception_ptr& error) {
    ortune_result* result = nullptr;
    const ortune_status status = produce(&result, [&] {
      if (error) std::rethrow_exception(error);
      return std::move(outputs);
    });
    done(user, result, status == ORTUNE_OK ? nullptr : ortune_last_error());
  };
}

}  // namespace
}  // namespace ortune::capi

namespace capi = ortune::capi;
using ortune::interop::Options;

ortune_status ortune_session_new(const ortune_model* model, const ortune_load_options* options,
                                 ortune_session** session) {
  return capi::load_task(model, options, session, &Options::session);
}

ortune_status ortune_session_run(const ortune_session* session, const ortune_tensor* inputs,
                                 size_t input_count, ortune_result** outputs) {
  return capi::produce(
      outputs, [&] { return capi::loaded(session).run(capi::tensors_of(inputs, input_count)); });
}

ortune_status ortune_session_run_into(const ortune_session* session, const ortune_tensor* inputs,
                                      size_t input_count, const ortune_tensor* outputs,
                                      size_t output_count) {
  return capi::guarded([&] {
    const ortune::Tensors buffers = capi::tensors_of(outputs, output_count);
    for (const auto& [name, tensor] : buffers) {
      if (tensor.type() != ortune::DataType::string) continue;
      throw ortune::Error(ortune::ErrorCode::invalid_argument,
                          "cannot write `" + name + "` in place", "strings have no fixed size",
                          "use ortune_session_run()");
    }
    capi::loaded(session).run_into(capi::tensors_of(inputs, input_count), buffers);
  });
}

ortune_status ortune_session_describe(const ortune_session* session, ortune_result** json) {
  return capi::describe_task(session, json);
}

void ortune_session_free(ortune_session* session) { delete session; }

ortune_status ortune_batcher_new(const ortune_session* session,
                                 const ortune_batcher_options* options, ortune_batcher** batcher) {
  return capi::produce(batcher, [&] {
    const ortune_batcher_options own = capi::current(options);
    auto named = Options::parse(capi::text_or_empty(own.more));
    if (own.max_batch > 0) named.set("max_batch", own.max_batch);
    if (own.max_queue > 0) named.set("max_queue", own.max_queue);
    if (own.max_wait != 0) named.set("max_wait", own.max_wait);
    return named.batcher(capi::loaded(session));
  });
}

ortune_status ortune_batcher_run(const ortune_batcher* batcher, const ortune_tensor* inputs,
                                 size_t input_count, ortune_result** outputs) {
  return capi::produce(outputs, [&] {
    return capi::loaded(batcher).submit({capi::tensors_of(inputs, input_count)}).get();
  });
}

ortune_status ortune_batcher_submit(const ortune_batcher* batcher, const ortune_tensor* inputs,
                                    size_t input_count, ortune_done done, void* user) {
  return capi::guarded([&] {
    if (done == nullptr) capi::reject_null("the callback");
    if (!capi::loaded(batcher).try_submit({capi::tensors_of(inputs, input_count)},
                                          capi::answering(done, user))) {
      throw ortune::Error(ortune::ErrorCode::over_limit, "the request was not taken",
                          "the queue is full", "try again later, or raise `max_queue`");
    }
  });
}

void ortune_batcher_free(ortune_batcher* batcher) { delete batcher; }

ortune_status ortune_embedder_new(const ortune_model* model, const ortune_load_options* options,
                                  ortune_embedder** embedder) {
  return capi::load_task(model, options, embedder, &Options::embedder);
}

ortune_status ortune_embed(const ortune_embedder* embedder, const ortune_text* texts, size_t count,
                           const char* kind, ortune_result** vectors) {
  return capi::produce(vectors, [&] {
    ortune::EmbedStats stats;
    const ortune::Tensor rows =
        ortune::interop::for_kind(capi::loaded(embedder), capi::text_or_empty(kind))
            .embed(capi::strings_of(texts, count), &stats);
    return ortune_result({{"embeddings", rows}}, ortune::interop::stats_document(stats));
  });
}

ortune_status ortune_embedder_describe(const ortune_embedder* embedder, ortune_result** json) {
  return capi::describe_task(embedder, json);
}

void ortune_embedder_free(ortune_embedder* embedder) { delete embedder; }

ortune_status ortune_reranker_new(const ortune_model* model, const ortune_load_options* options,
                                  ortune_reranker** reranker) {
  return capi::load_task(model, options, reranker, &Options::reranker);
}

ortune_status ortune_rerank(const ortune_reranker* reranker, ortune_text query,
                            const ortune_text* documents, size_t count, ortune_ranked* ranked) {
  return capi::guarded([&] {
    const auto entries = capi::items_of(ranked, count, "the output");
    std::ranges::transform(
        capi::loaded(reranker).rank(capi::string_of(query), capi::strings_of(documents, count)),
        entries.begin(), [](const ortune::Ranked& each) {
          return ortune_ranked{each.index, each.score, each.logit};
        });
  });
}

ortune_status ortune_reranker_describe(const ortune_reranker* reranker, ortune_result** json) {
  return capi::describe_task(reranker, json);
}

void ortune_reranker_free(ortune_reranker* reranker) { delete reranker; }

ortune_status ortune_transcriber_new(const ortune_model* model, const ortune_load_options* options,
                                     ortune_transcriber** transcriber) {
  return capi::load_task(model, options, transcriber, &Options::transcriber);
}

ortune_status ortune_transcribe(const ortune_transcriber* transcriber, const float* samples,
                                size_t count, ortune_result** json) {
  return capi::produce(json, [&] {
    return ortune::interop::document(
        capi::loaded(transcriber).transcribe(capi::items_of(samples, count, "the audio")));
  });
}

ortune_status ortune_transcriber_describe(const ortune_transcriber* transcriber,
                                          ortune_result** json) {
  return capi::describe_task(transcriber, json);
}

void ortune_transcriber_free(ortune_transcriber* transcriber) { delete transcriber; }

ortune_status ortune_classifier_new(const ortune_model* model, const ortune_load_options* options,
                                    ortune_classifier** classifier) {
  return capi::load_task(model, options, classifier, &Options::classifier);
}

ortune_status ortune_classify(const ortune_classifier* classifier, const ortune_tensor* images,
                              size_t count, size_t top, ortune_result** json) {
  return capi::produce(json, [&] {
    std::vector<ortune::Tensor> pictures;
    for (const auto& each : capi::tensors_of(images, count)) pictures.push_back(each.tensor);
    return ortune::interop::list_of(capi::loaded(classifier).classify(pictures, top),
                                    ortune::interop::documents<ortune::Prediction>);
  });
}

ortune_status ortune_classifier_describe(const ortune_classifier* classifier,
                                         ortune_result** json) {
  return capi::describe_task(classifier, json);
}

void ortune_classifier_free(ortune_classifier* classifier) { delete classifier; }
