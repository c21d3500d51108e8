#pragma once

#include "ortune/text_classifier.h"

namespace ortune {

struct TextClassifyTaskOptions : TextClassifyOptions {
  int top = 5;  ///< The most classes in a result.
};

}  // namespace ortune
