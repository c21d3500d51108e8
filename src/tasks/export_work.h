#pragma once

#include "ortune/rewrites.h"
#include "tasks/list.h"

namespace ortune {

/// As in list.h, from the members that apply to a provider's graph.
inline Work work_of(const ExportOptions& options) {
  return work_of(ExplainOptions{.task = options.task,
                                .embed = options.embed,
                                .texts = options.texts,
                                .calls = options.calls,
                                .images = options.images,
                                .clips = options.clips});
}

}  // namespace ortune
