#pragma once

#include "tasks/task.h"

namespace ortune {

const TaskSpec& embed_task();

}  // namespace ortune
