#pragma once

#include "ortune/classifier.h"
#include "schema/options.h"

namespace ortune {

struct ClassifyTaskOptions : ClassifyOptions {
  int top = 5;  ///< The most classes in a result.
};

template <>
ORTUNE_API const Schema& schema_of<ClassifyOptions>();
template <>
ORTUNE_API const Schema& schema_of<ClassifyTaskOptions>();

}  // namespace ortune
