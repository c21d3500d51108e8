#include "tasks/list.h"

#include <array>

namespace ortune {

std::span<const TaskSpec* const> all_tasks() {
  // Of two tasks that fit a model equally well, the earlier is taken.
  static const std::array tasks{
      &embed_task(),      &embed_tokens_task(), &embed_sparse_task(),  &rerank_task(),
      &transcribe_task(), &classify_task(),     &classify_text_task(), &embed_image_task(),
      &detect_task(),     &tensors_task(),
  };
  return tasks;
}

}  // namespace ortune
