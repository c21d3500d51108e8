#pragma once

// For the commands that take images.

#include "cli/commands.h"
#include "cli/parser.h"
#include "ortune/classifier.h"

namespace ortune::cli {

/// How images are prepared.
void add_image_flags(const Flags& command, Arguments& args);
/// Those, and the rest of what `classify` takes besides a model.
void add_classify_flags(const Flags& command, Arguments& args);

/// What the flags say, with the labels read from their file.
ClassifyOptions classify_options(const Invocation& call);

}  // namespace ortune::cli
