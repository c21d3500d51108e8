#pragma once

#include <optional>

#include "base/window.h"
#include "graph/graph.h"

namespace ortune {

/// The window of a convolution or a pooling over one or two axes, whose sizes are `kernel`. Nothing
/// if its attributes are not valid, or if runtimes disagree on what they mean.
std::optional<Window> window_of(const Node& node, const Ints& kernel);

}  // namespace ortune
