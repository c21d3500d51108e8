/* Prints how alike the first text is to each of the others.
 *
 *   cc similarity.c $(pkg-config --cflags --libs ortune) -o similarity
 *   ./similarity hf:Xenova/all-MiniLM-L6-v2 "a small dog" "a puppy" "tax law"
 */
#include <ortune/ortune.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_warning(void* user, int32_t level, const char* message) {
  (void)user;
  if (level == ORTUNE_LOG_WARNING) fprintf(stderr, "warning: %s\n", message);
}

static void print_cosines(const ortune_tensor* vectors, char** texts) {
  const float* values = vectors->data;
  const int64_t width = vectors->shape[1];
  for (int64_t row = 1; row < vectors->shape[0]; ++row) {
    float cosine = 0;
    for (int64_t i = 0; i < width; ++i) cosine += values[i] * values[(row * width) + i];
    printf("%.4f\t%s\n", cosine, texts[row]);
  }
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fputs("usage: similarity MODEL TEXT TEXT...\n", stderr);
    return 2;
  }
  const size_t count = (size_t)argc - 2;
  ortune_text* texts = calloc(count, sizeof *texts);
  if (texts == NULL) return 1;
  for (size_t i = 0; i < count; ++i) texts[i] = (ortune_text){argv[i + 2], strlen(argv[i + 2])};

  ortune_context_options ambient = ORTUNE_INIT(ortune_context_options);
  ambient.log = print_warning;
  ortune_load_options loading = ORTUNE_INIT(ortune_load_options);
  loading.more = "{\"normalize\": true}";

  ortune_context* context = NULL;
  ortune_model* model = NULL;
  ortune_embedder* embedder = NULL;
  ortune_result* result = NULL;
  const int failed = ortune_context_new(&ambient, &context) ||
                     ortune_model_open(context, argv[1], NULL, &model) ||
                     ortune_embedder_new(model, &loading, &embedder) ||
                     ortune_embed(embedder, texts, count, NULL, &result);
  if (failed) {
    const ortune_error* error = ortune_last_error();
    fprintf(stderr, "error: %s\n  cause: %s\nhint: %s\n", error->message, error->cause,
            error->hint);
  } else {
    print_cosines(ortune_result_tensors(result, NULL), argv + 2);
  }

  ortune_result_free(result);
  ortune_embedder_free(embedder);
  ortune_model_free(model);
  ortune_context_free(context);
  free(texts);
  return failed;
}
