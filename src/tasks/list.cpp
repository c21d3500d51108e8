#include "tasks/list.h"

#include <array>

#include "tasks/classify/task.h"
#include "tasks/classify_text/task.h"
#include "tasks/embed/task.h"
#include "tasks/rerank/task.h"
#include "tasks/tensors/task.h"
#include "tasks/transcribe/task.h"

namespace ortune {

std::span<const TaskSpec* const> all_tasks() {
  // Of two tasks that fit a model equally well, the earlier is taken.
  static const std::array tasks{
      &embed_task(),    &rerank_task(),        &transcribe_task(),
      &classify_task(), &classify_text_task(), &tensors_task(),
  };
  return tasks;
}

}  // namespace ortune
