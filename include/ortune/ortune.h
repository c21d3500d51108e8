/* ortune for C, and for any language that can call it.
 *
 * - A function that can fail returns a status, and ortune_last_error() then says more. Its outputs
 *   are left null. No exception leaves a function, and no callback may throw or jump out.
 * - Handles may be used from several threads at once, and freed in any order. Freeing null does
 *   nothing. Free them before `main` ends.
 * - Text is UTF-8. An options pointer may be null. Start each options struct with ORTUNE_INIT():
 *   zero then means the default, and `size` tells later releases which members it has.
 * - `more` is null, or a JSON object of further options, as docs/options.md names them.
 */
#ifndef ORTUNE_ORTUNE_H
#define ORTUNE_ORTUNE_H

/* NOLINTBEGIN(modernize-*, readability-identifier-naming) */
#include <stddef.h>
#include <stdint.h>

#include "ortune/export.h"

#ifdef __cplusplus
extern "C" {
#endif

#define ORTUNE_INIT(type) {sizeof(type)}

/* The values after ORTUNE_OK are the codes of ortune/error.h. Later releases may add some. */
typedef int32_t ortune_status;
enum {
  ORTUNE_OK = 0,
  ORTUNE_INVALID_ARGUMENT = 1,
  ORTUNE_NOT_FOUND = 2,
  ORTUNE_INVALID_MODEL = 3,
  ORTUNE_INVALID_INPUT = 4,
  ORTUNE_INVALID_PLAN = 5,
  ORTUNE_INVALID_LOCK = 6,
  ORTUNE_INVALID_CONFIG = 7,
  ORTUNE_UNSUPPORTED = 8,
  ORTUNE_NETWORK = 9,
  ORTUNE_INTEGRITY = 10,
  ORTUNE_IO = 11,
  ORTUNE_RUNTIME = 12,
  ORTUNE_PROVIDER = 13,
  ORTUNE_CRASHED = 14,
  ORTUNE_TIMEOUT = 15,
  ORTUNE_CANCELLED = 16,
  ORTUNE_OVER_LIMIT = 17,
  ORTUNE_INTERNAL = 18
};

typedef struct ortune_error {
  ortune_status status;
  const char* message;
  const char* cause;
  const char* hint;
} ortune_error;

/* This thread's last failure, valid until its next one. Neither it nor its texts are ever null. */
ORTUNE_API const ortune_error* ortune_last_error(void);
ORTUNE_API const char* ortune_version(void);

/* Data */

typedef struct ortune_text {
  const char* data; /* Needs no zero at its end. */
  size_t size;
} ortune_text;

/* The commonest element types. Any value of ONNX's TensorProto.DataType is taken. */
enum {
  ORTUNE_FLOAT32 = 1,
  ORTUNE_UINT8 = 2,
  ORTUNE_INT8 = 3,
  ORTUNE_INT32 = 6,
  ORTUNE_INT64 = 7,
  ORTUNE_STRING = 8,
  ORTUNE_BOOL = 9,
  ORTUNE_FLOAT16 = 10,
  ORTUNE_FLOAT64 = 11
};

/* Dense and row-major. It borrows its memory; the elements of a string tensor are ortune_text. */
typedef struct ortune_tensor {
  const char* name;
  int32_t type;
  size_t rank;
  const int64_t* shape;
  void* data; /* An input's is never written. */
  size_t bytes;
} ortune_tensor;

/* Tensors or a JSON document, which live until it is freed. Documents are those of `--json`. */
typedef struct ortune_result ortune_result;
ORTUNE_API const char* ortune_result_json(const ortune_result* result);
ORTUNE_API const ortune_tensor* ortune_result_tensors(const ortune_result* result, size_t* count);
ORTUNE_API void ortune_result_free(ortune_result* result);

/* The context: the store, messages, progress and cancellation */

enum { ORTUNE_LOG_DEBUG = 0, ORTUNE_LOG_INFO = 1, ORTUNE_LOG_WARNING = 2 };

typedef struct ortune_progress {
  const char* label;
  const char* unit; /* `bytes`, `items` or `milliseconds`. */
  uint64_t done;
  uint64_t total; /* 0 when unknown. */
  int32_t finished;
  /* For work that has stages, such as tuning. Each may be empty, and none is NULL. */
  const char* phase;
  const char* current; /* What is being worked on, such as a candidate's name. */
  const char* best;    /* The best result so far. */
} ortune_progress;

typedef struct ortune_context_options {
  size_t size;
  const char* more;
  const char* home; /* The store. Default: as for the command line. */
  /* These are called from any thread, one call at a time, for as long as anything that was made
   * with the context lives. They may call only ortune_context_cancel(). With no `log`, warnings go
   * to standard error. */
  void (*log)(void* user, int32_t level, const char* message);
  void (*progress)(void* user, const ortune_progress* progress);
  void* user;
  int64_t offline;
} ortune_context_options;

typedef struct ortune_context ortune_context;
ORTUNE_API ortune_status ortune_context_new(const ortune_context_options* options,
                                            ortune_context** context);
/* Makes the work of everything that was made with it end with ORTUNE_CANCELLED, until it is
 * resumed. Safe to call from a signal handler. */
ORTUNE_API void ortune_context_cancel(const ortune_context* context);
ORTUNE_API void ortune_context_resume(const ortune_context* context);
ORTUNE_API void ortune_context_free(ortune_context* context);

/* Models */

typedef struct ortune_model ortune_model;
/* `source` is an .onnx file, a folder, a bundle or `hf:owner/name`. `module` may be null. */
ORTUNE_API ortune_status ortune_model_open(const ortune_context* context, const char* source,
                                           const char* module, ortune_model** model);
/* Copies the graph. */
ORTUNE_API ortune_status ortune_model_from_bytes(const ortune_context* context, const void* graph,
                                                 size_t bytes, ortune_model** model);
/* The document of `ortune inspect`. */
ORTUNE_API ortune_status ortune_model_inspect(const ortune_model* model, ortune_result** json);
ORTUNE_API void ortune_model_free(ortune_model* model);

/* How to load a model, for any task. A task's own options go into `more`. */
typedef struct ortune_load_options {
  size_t size;
  const char* more;
  const char* runtime;
  const char* const* providers; /* Each is `NAME[:KEY=VALUE,...]`. Default: `auto`. */
  size_t provider_count;
  const char* plan;     /* A file, or `none`. Default: the saved one. */
  const char* accuracy; /* The loosest plan to use or make: `exact`, `close` or `fast`. */
  const char* goal;     /* `throughput` or `latency`. */
  size_t threads;
} ortune_load_options;

/* Sessions. Each ..._describe() gives the runtime, providers, settings, plan and fingerprint. */

typedef struct ortune_session ortune_session;
ORTUNE_API ortune_status ortune_session_new(const ortune_model* model,
                                            const ortune_load_options* options,
                                            ortune_session** session);
/* Computes all outputs. Nothing is copied but strings. */
ORTUNE_API ortune_status ortune_session_run(const ortune_session* session,
                                            const ortune_tensor* inputs, size_t input_count,
                                            ortune_result** outputs);
/* Computes only these outputs, straight into their memory. */
ORTUNE_API ortune_status ortune_session_run_into(const ortune_session* session,
                                                 const ortune_tensor* inputs, size_t input_count,
                                                 const ortune_tensor* outputs, size_t output_count);
ORTUNE_API ortune_status ortune_session_describe(const ortune_session* session,
                                                 ortune_result** json);
ORTUNE_API void ortune_session_free(ortune_session* session);

/* The batcher merges the requests of many threads. Make its session with {"concurrent": true}. */

typedef struct ortune_batcher_options {
  size_t size;
  const char* more;
  size_t max_batch; /* In rows. */
  size_t max_queue;
  double max_wait; /* In seconds. */
} ortune_batcher_options;

/* Gets outputs, which it must free, or else an error. It is called once, on one of the batcher's
 * threads, and must neither block nor free the batcher. */
typedef void (*ortune_done)(void* user, ortune_result* outputs, const ortune_error* error);

typedef struct ortune_batcher ortune_batcher;
ORTUNE_API ortune_status ortune_batcher_new(const ortune_session* session,
                                            const ortune_batcher_options* options,
                                            ortune_batcher** batcher);
/* Waits for room in the queue, and for the answer. */
ORTUNE_API ortune_status ortune_batcher_run(const ortune_batcher* batcher,
                                            const ortune_tensor* inputs, size_t input_count,
                                            ortune_result** outputs);
/* Returns at once; with ORTUNE_OVER_LIMIT if the queue is full. Only after ORTUNE_OK is `done`
 * called, and until then the inputs' data must stay as it is. */
ORTUNE_API ortune_status ortune_batcher_submit(const ortune_batcher* batcher,
                                               const ortune_tensor* inputs, size_t input_count,
                                               ortune_done done, void* user);
/* Returns when every request has been answered. */
ORTUNE_API void ortune_batcher_free(ortune_batcher* batcher);

/* Tasks */

typedef struct ortune_embedder ortune_embedder;
ORTUNE_API ortune_status ortune_embedder_new(const ortune_model* model,
                                             const ortune_load_options* options,
                                             ortune_embedder** embedder);
/* Gives one tensor, float32 [count, dimensions], and a document with `tokens` and the indices of
 * the texts that were `truncated`. `kind` is null, `query`, `document` or a prompt's name. */
ORTUNE_API ortune_status ortune_embed(const ortune_embedder* embedder, const ortune_text* texts,
                                      size_t count, const char* kind, ortune_result** vectors);
/* Cuts a text at line ends into chunks of at most `tokens`, or with 0 of what the model takes.
 * Gives a list with each one's `begin` and `end` in bytes, and its `start_line` and `end_line`. */
ORTUNE_API ortune_status ortune_chunk(const ortune_embedder* embedder, ortune_text text,
                                      size_t tokens, size_t overlap, const char* kind,
                                      ortune_result** json);
ORTUNE_API ortune_status ortune_embedder_describe(const ortune_embedder* embedder,
                                                  ortune_result** json);
ORTUNE_API void ortune_embedder_free(ortune_embedder* embedder);

typedef struct ortune_token_embedder ortune_token_embedder;
ORTUNE_API ortune_status ortune_token_embedder_new(const ortune_model* model,
                                                   const ortune_load_options* options,
                                                   ortune_token_embedder** embedder);
/* As ortune_embed(), but it gives two tensors: `vectors`, float32 [tokens, dimensions], and
 * `offsets`, int64 [count + 1]. Text i has the rows from offsets[i] up to offsets[i + 1]. */
ORTUNE_API ortune_status ortune_embed_tokens(const ortune_token_embedder* embedder,
                                             const ortune_text* texts, size_t count,
                                             const char* kind, ortune_result** vectors);
ORTUNE_API ortune_status ortune_token_embedder_describe(const ortune_token_embedder* embedder,
                                                        ortune_result** json);
ORTUNE_API void ortune_token_embedder_free(ortune_token_embedder* embedder);

typedef struct ortune_sparse_embedder ortune_sparse_embedder;
ORTUNE_API ortune_status ortune_sparse_embedder_new(const ortune_model* model,
                                                    const ortune_load_options* options,
                                                    ortune_sparse_embedder** embedder);
/* As ortune_embed_tokens(), with the tensors `indices` (int32), `values` (float32) and `offsets`.
 */
ORTUNE_API ortune_status ortune_embed_sparse(const ortune_sparse_embedder* embedder,
                                             const ortune_text* texts, size_t count,
                                             const char* kind, ortune_result** vectors);
ORTUNE_API ortune_status ortune_sparse_embedder_describe(const ortune_sparse_embedder* embedder,
                                                         ortune_result** json);
ORTUNE_API void ortune_sparse_embedder_free(ortune_sparse_embedder* embedder);

typedef struct ortune_image_embedder ortune_image_embedder;
ORTUNE_API ortune_status ortune_image_embedder_new(const ortune_model* model,
                                                   const ortune_load_options* options,
                                                   ortune_image_embedder** embedder);
/* Takes uint8 RGB pictures, [height, width, 3]. Gives one tensor, float32 [count, dimensions]. */
ORTUNE_API ortune_status ortune_embed_images(const ortune_image_embedder* embedder,
                                             const ortune_tensor* images, size_t count,
                                             ortune_result** vectors);
ORTUNE_API ortune_status ortune_image_embedder_describe(const ortune_image_embedder* embedder,
                                                        ortune_result** json);
ORTUNE_API void ortune_image_embedder_free(ortune_image_embedder* embedder);

typedef struct ortune_ranked {
  size_t index; /* Of the document. */
  float score;
  float logit;
} ortune_ranked;

typedef struct ortune_reranker ortune_reranker;
ORTUNE_API ortune_status ortune_reranker_new(const ortune_model* model,
                                             const ortune_load_options* options,
                                             ortune_reranker** reranker);
/* Fills `count` entries of `ranked`, the best first. The first pair to be truncated is logged as a
 * warning; with {"truncate": false} each is an error. */
ORTUNE_API ortune_status ortune_rerank(const ortune_reranker* reranker, ortune_text query,
                                       const ortune_text* documents, size_t count,
                                       ortune_ranked* ranked);
ORTUNE_API ortune_status ortune_reranker_describe(const ortune_reranker* reranker,
                                                  ortune_result** json);
ORTUNE_API void ortune_reranker_free(ortune_reranker* reranker);

typedef struct ortune_transcriber ortune_transcriber;
ORTUNE_API ortune_status ortune_transcriber_new(const ortune_model* model,
                                                const ortune_load_options* options,
                                                ortune_transcriber** transcriber);
/* Takes mono samples from -1 to 1 at 16 kHz. Gives `text`, `language`, `segments` and more. */
ORTUNE_API ortune_status ortune_transcribe(const ortune_transcriber* transcriber,
                                           const float* samples, size_t count,
                                           ortune_result** json);
ORTUNE_API ortune_status ortune_transcriber_describe(const ortune_transcriber* transcriber,
                                                     ortune_result** json);
ORTUNE_API void ortune_transcriber_free(ortune_transcriber* transcriber);

typedef struct ortune_classifier ortune_classifier;
ORTUNE_API ortune_status ortune_classifier_new(const ortune_model* model,
                                               const ortune_load_options* options,
                                               ortune_classifier** classifier);
/* Takes uint8 RGB pictures, [height, width, 3]. Gives a list of the `top` classes for each. */
ORTUNE_API ortune_status ortune_classify(const ortune_classifier* classifier,
                                         const ortune_tensor* images, size_t count, size_t top,
                                         ortune_result** json);
ORTUNE_API ortune_status ortune_classifier_describe(const ortune_classifier* classifier,
                                                    ortune_result** json);
ORTUNE_API void ortune_classifier_free(ortune_classifier* classifier);

typedef struct ortune_detector ortune_detector;
ORTUNE_API ortune_status ortune_detector_new(const ortune_model* model,
                                             const ortune_load_options* options,
                                             ortune_detector** detector);
/* Takes pictures as ortune_classify() does. Gives a list of the objects in each, the best first. */
ORTUNE_API ortune_status ortune_detect(const ortune_detector* detector, const ortune_tensor* images,
                                       size_t count, ortune_result** json);
ORTUNE_API ortune_status ortune_detector_describe(const ortune_detector* detector,
                                                  ortune_result** json);
ORTUNE_API void ortune_detector_free(ortune_detector* detector);

typedef struct ortune_text_classifier ortune_text_classifier;
ORTUNE_API ortune_status ortune_text_classifier_new(const ortune_model* model,
                                                    const ortune_load_options* options,
                                                    ortune_text_classifier** classifier);
/* Gives a list of the `top` classes for each text. Truncation is reported as by ortune_rerank(). */
ORTUNE_API ortune_status ortune_classify_texts(const ortune_text_classifier* classifier,
                                               const ortune_text* texts, size_t count, size_t top,
                                               ortune_result** json);
ORTUNE_API ortune_status ortune_text_classifier_describe(const ortune_text_classifier* classifier,
                                                         ortune_result** json);
ORTUNE_API void ortune_text_classifier_free(ortune_text_classifier* classifier);

/* Tuning, placement, the doctor and runtimes */

/* Real inputs, of one kind. With none, some are generated. */
typedef struct ortune_inputs {
  size_t size;
  const ortune_text* texts;
  size_t text_count;
  const ortune_tensor* calls; /* `call_count` times `tensors_per_call` tensors. */
  size_t call_count;
  size_t tensors_per_call;
  const ortune_tensor* images;
  size_t image_count;
  const ortune_tensor* clips; /* float32 [samples] */
  size_t clip_count;
  /* Null, or the right class of each text or image, for the option `max_accuracy_loss`. */
  const ortune_text* true_labels;
} ortune_inputs;

/* Saves the best plan. `budget` is in seconds; 0 means what the model needs, from 20 to 1,200. If
 * it is cancelled, it keeps the best plan so far, and fails only if there is none. */
ORTUNE_API ortune_status ortune_tune(const ortune_model* model, const ortune_inputs* inputs,
                                     const ortune_load_options* options, double budget,
                                     ortune_result** json);
/* Where each node ran. */
ORTUNE_API ortune_status ortune_explain(const ortune_model* model, const ortune_inputs* inputs,
                                        const ortune_load_options* options, ortune_result** json);
/* `model` may be null. */
ORTUNE_API ortune_status ortune_doctor(const ortune_context* context, const ortune_model* model,
                                       const char* more, ortune_result** json);
/* `spec` is `FLAVOUR[@VERSION]`, `auto`, or null for the default. */
ORTUNE_API ortune_status ortune_install_runtime(const ortune_context* context, const char* spec,
                                                const char* more, ortune_result** json);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */

#endif
