// Loaded models: sessions, the batcher and the tasks.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <climits>

#include "capi/bridge.h"
#include "interop/task_handle.h"
#include "ortune/batcher.h"

using ortune::interop::TaskHandle;

struct ortune_batcher : ortune::Batcher {};  // NOLINT(readability-identifier-naming)

namespace ortune::capi {
namespace {

template <class Handle>
const Handle& loaded(const Handle* handle) {
  return required(handle, "the handle");
}

template <class Handle>
ortune_status load(const char* task, const ortune_model* model, const ortune_load_options* options,
                   Handle** handle) {
  return produce(handle, [&] {
    const auto& [context, value] = required(model, "the model");
    return Handle{{context, value, task, options_of(options)}};
  });
}

interop::Answers answer_texts(const TaskHandle* handle, const ortune_text* texts, std::size_t count,
                              const OptionValues& options,
                              const std::optional<std::string>& query = {}) {
  const auto given = items_of(texts, count, "the list of texts");
  return loaded(handle).answer(
      count, [&](std::size_t index) { return Text{string_of(given[index]), query}; }, options);
}

ortune_status embed_texts(const TaskHandle* handle, const ortune_text* texts, std::size_t count,
                          const char* kind, ortune_result** vectors) {
  return produce(vectors, [&] {
    const auto answers =
        answer_texts(handle, texts, count, interop::prompt_options(text_or_empty(kind)));
    return ortune_result(handle->arrays(answers),
                         fmt::format(R"({{"tokens":{},"truncated":[{}]}})", answers.tokens,
                                     fmt::join(answers.truncated, ",")));
  });
}

interop::Answers answer_pictures(const TaskHandle* handle, const ortune_tensor* images,
                                 std::size_t count, const OptionValues& options) {
  const Tensors pictures = tensors_of(images, count);
  return loaded(handle).answer(
      count, [&](std::size_t index) { return Picture{pictures[index].tensor}; }, options);
}

OptionValues top_option(std::size_t top) {
  return OptionValues().with("top", integer_of(std::min<std::size_t>(top, INT_MAX)));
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

// Defines the handle ortune_NAME of a task, and its functions _new(), _describe() and _free().
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is part of a name.
#define ORTUNE_TASK_HANDLE(NAME, task)                                                             \
  struct ortune_##NAME : TaskHandle {};                                                            \
  ortune_status ortune_##NAME##_new(const ortune_model* model, const ortune_load_options* options, \
                                    ortune_##NAME** handle) {                                      \
    return capi::load(task, model, options, handle);                                               \
  }                                                                                                \
  ortune_status ortune_##NAME##_describe(const ortune_##NAME* handle, ortune_result** json) {      \
    return capi::produce(json, [&] { return capi::loaded(handle).describe(); });                   \
  }                                                                                                \
  void ortune_##NAME##_free(ortune_##NAME* handle) { delete handle; }
// NOLINTEND(bugprone-macro-parentheses)

ORTUNE_TASK_HANDLE(session, "tensors")

ortune_status ortune_session_run(const ortune_session* session, const ortune_tensor* inputs,
                                 size_t input_count, ortune_result** outputs) {
  return capi::produce(outputs, [&] {
    return capi::loaded(session).session().run(capi::tensors_of(inputs, input_count));
  });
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
    capi::loaded(session).session().run_into(capi::tensors_of(inputs, input_count), buffers);
  });
}

ortune_status ortune_batcher_new(const ortune_session* session,
                                 const ortune_batcher_options* options, ortune_batcher** batcher) {
  return capi::produce(batcher, [&] {
    const ortune_batcher_options own = capi::current(options);
    auto named = capi::more_options(own.more);
    if (own.max_batch > 0) named = named.with("max_batch", capi::integer_of(own.max_batch));
    if (own.max_queue > 0) named = named.with("max_queue", capi::integer_of(own.max_queue));
    if (own.max_wait != 0) named = named.with("max_wait", own.max_wait);
    return ortune_batcher{
        ortune::Batcher(capi::loaded(session).session(),
                        ortune::interop::checked(named, "batcher").as<ortune::BatcherOptions>())};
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

ORTUNE_TASK_HANDLE(embedder, "embed")

ortune_status ortune_embed(const ortune_embedder* embedder, const ortune_text* texts, size_t count,
                           const char* kind, ortune_result** vectors) {
  return capi::embed_texts(embedder, texts, count, kind, vectors);
}

ortune_status ortune_chunk(const ortune_embedder* embedder, ortune_text text, size_t tokens,
                           size_t overlap, const char* kind, ortune_result** json) {
  return capi::produce(json, [&] {
    return capi::loaded(embedder).chunks(
        capi::string_of(text), {tokens, overlap},
        ortune::interop::prompt_options(capi::text_or_empty(kind)));
  });
}

ORTUNE_TASK_HANDLE(token_embedder, "embed_tokens")

ortune_status ortune_embed_tokens(const ortune_token_embedder* embedder, const ortune_text* texts,
                                  size_t count, const char* kind, ortune_result** vectors) {
  return capi::embed_texts(embedder, texts, count, kind, vectors);
}

ORTUNE_TASK_HANDLE(sparse_embedder, "embed_sparse")

ortune_status ortune_embed_sparse(const ortune_sparse_embedder* embedder, const ortune_text* texts,
                                  size_t count, const char* kind, ortune_result** vectors) {
  return capi::embed_texts(embedder, texts, count, kind, vectors);
}

ORTUNE_TASK_HANDLE(image_embedder, "embed_image")

ortune_status ortune_embed_images(const ortune_image_embedder* embedder,
                                  const ortune_tensor* images, size_t count,
                                  ortune_result** vectors) {
  return capi::produce(vectors, [&] {
    return capi::loaded(embedder).arrays(capi::answer_pictures(embedder, images, count, {}));
  });
}

ORTUNE_TASK_HANDLE(detector, "detect")

ortune_status ortune_detect(const ortune_detector* detector, const ortune_tensor* images,
                            size_t count, ortune_result** json) {
  return capi::produce(json,
                       [&] { return capi::answer_pictures(detector, images, count, {}).json(); });
}

ORTUNE_TASK_HANDLE(reranker, "rerank")

ortune_status ortune_rerank(const ortune_reranker* reranker, ortune_text query,
                            const ortune_text* documents, size_t count, ortune_ranked* ranked) {
  return capi::guarded([&] {
    const auto entries = capi::items_of(ranked, count, "the output");
    const auto answers = capi::answer_texts(reranker, documents, count, {}, capi::string_of(query));
    reranker->warn_of_truncation(answers);
    for (size_t index = 0; index < count; ++index) {
      const auto& each = std::get<ortune::Ranked>(answers.results[index]);
      entries[index] = {index, each.score, each.logit};
    }
    // The logit still tells documents apart where the sigmoid rounds to 1.
    std::ranges::stable_sort(entries, std::greater(), &ortune_ranked::logit);
  });
}

ORTUNE_TASK_HANDLE(transcriber, "transcribe")

ortune_status ortune_transcribe(const ortune_transcriber* transcriber, const float* samples,
                                size_t count, ortune_result** json) {
  return capi::produce(json, [&] {
    const auto audio = capi::items_of(samples, count, "the audio");
    const ortune::Clip clip{ortune::Tensor::view(audio, {std::ssize(audio)})};
    return ortune::interop::json_text(
        capi::loaded(transcriber).answer(1, [&](size_t) { return ortune::Item(clip); }).results[0]);
  });
}

ORTUNE_TASK_HANDLE(classifier, "classify")

ortune_status ortune_classify(const ortune_classifier* classifier, const ortune_tensor* images,
                              size_t count, size_t top, ortune_result** json) {
  return capi::produce(json, [&] {
    return capi::answer_pictures(classifier, images, count, capi::top_option(top)).json();
  });
}

ORTUNE_TASK_HANDLE(text_classifier, "classify_text")

ortune_status ortune_classify_texts(const ortune_text_classifier* classifier,
                                    const ortune_text* texts, size_t count, size_t top,
                                    ortune_result** json) {
  return capi::produce(json, [&] {
    const auto answers = capi::answer_texts(classifier, texts, count, capi::top_option(top));
    classifier->warn_of_truncation(answers);
    return answers.json();
  });
}
