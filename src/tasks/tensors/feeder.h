#pragma once

#include <functional>
#include <span>

#include "ortune/context.h"
#include "ortune/model.h"
#include "tasks/item.h"

namespace ortune {

/// Makes one call's inputs of texts, of pictures or of one clip. It gives only those that such
/// items are for, and throws if they cannot share a call.
using Feeder = std::function<Tensors(std::span<const Item> items)>;

/// Whether the model's files and inputs say how it takes that kind of input.
ORTUNE_API bool has_feeder(const Model& model, InputKind kind);

/// By the model's tokenizer or preprocessor. Throws Error (`invalid_input`) if it has none.
ORTUNE_API Feeder feeder_for(const Context& context, const Model& model, InputKind kind);

/// The most samples of a clip that are used for timing.
inline constexpr std::size_t kTrialSamples = std::size_t{30} * kSampleRate;

}  // namespace ortune
