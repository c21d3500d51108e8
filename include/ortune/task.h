#pragma once

#include <string>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"

namespace ortune {

/// What the model's files make it: `embed`, `embed_tokens`, `embed_sparse`, `embed_image`,
/// `rerank`, `transcribe`, `classify`, `classify_text`, `detect` or `tensors`.
ORTUNE_API std::string task_of(const Context& context, const Model& model);

}  // namespace ortune
