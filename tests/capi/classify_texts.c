/* Prints three JSON documents: the classifier's description, then the classes of the texts twice.
 *
 *   ortune-classify-texts MODEL MORE TOP TEXT...
 */
#include <ortune/ortune.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { kMostTexts = 16 };

/* Takes the result that a call with this status has made. */
static ortune_status print(ortune_status status, ortune_result** result) {
  if (status == ORTUNE_OK) puts(ortune_result_json(*result));
  ortune_result_free(*result);
  return status;
}

int main(int argc, char** argv) {
  if (argc < 4 || argc > 4 + kMostTexts) return 2;
  ortune_load_options options = ORTUNE_INIT(ortune_load_options);
  options.more = argv[2];
  const size_t top = strtoull(argv[3], NULL, 10);
  const size_t count = (size_t)argc - 4;
  ortune_text texts[kMostTexts];
  for (size_t i = 0; i < count; ++i) texts[i] = (ortune_text){argv[i + 4], strlen(argv[i + 4])};

  ortune_context* context = NULL;
  ortune_model* model = NULL;
  ortune_text_classifier* classifier = NULL;
  ortune_result* result = NULL;
  int failed = ortune_context_new(NULL, &context) ||
               ortune_model_open(context, argv[1], NULL, &model) ||
               ortune_text_classifier_new(model, &options, &classifier);
  /* The classifier must not need them. */
  ortune_model_free(model);
  ortune_context_free(context);
  failed = failed || print(ortune_text_classifier_describe(classifier, &result), &result) ||
           print(ortune_classify_texts(classifier, texts, count, top, &result), &result) ||
           print(ortune_classify_texts(classifier, texts, count, top, &result), &result);
  if (failed) {
    fprintf(stderr, "%d: %s\n", ortune_last_error()->status, ortune_last_error()->message);
  }
  ortune_text_classifier_free(classifier);
  return failed;
}
