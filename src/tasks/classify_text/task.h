#pragma once

#include "tasks/task.h"

namespace ortune {

const TaskSpec& classify_text_task();

}  // namespace ortune
