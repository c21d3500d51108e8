#pragma once

#include "tasks/task.h"

namespace ortune {

const TaskSpec& rerank_task();

}  // namespace ortune
