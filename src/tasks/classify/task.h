#pragma once

#include "tasks/task.h"

namespace ortune {

const TaskSpec& classify_task();

}  // namespace ortune
