#pragma once

#include "ortune/classifier.h"

namespace ortune {

struct ClassifyTaskOptions : ClassifyOptions {
  int top = 5;  ///< The most classes in a result.
};

}  // namespace ortune
