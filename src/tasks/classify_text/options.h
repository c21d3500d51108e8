#pragma once

#include "ortune/text_classifier.h"
#include "schema/options.h"

namespace ortune {

struct TextClassifyTaskOptions : TextClassifyOptions {
  int top = 5;  ///< The most classes in a result.
};

template <>
ORTUNE_API const Schema& schema_of<TextClassifyOptions>();
template <>
ORTUNE_API const Schema& schema_of<TextClassifyTaskOptions>();

}  // namespace ortune
