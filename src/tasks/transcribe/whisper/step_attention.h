#pragma once

#include "graph/document.h"
#include "tasks/transcribe/whisper/speech_spec.h"

namespace ortune {

/// The inputs that append_in_place() adds: int32 `[1]`, and the shape that the past had before.
inline constexpr const char* kPastLength = "past_length";
inline constexpr const char* kPastShape = "past_shape";

/// An exported decoder concatenates its whole cache with each new token, which copies it. This
/// gives it the CPU's `DecoderMaskedMultiHeadAttention` instead: the past then has room for all
/// positions, and is given as the present too. Outputs other than those and the logits are dropped.
/// Does nothing unless the new graph gives the old one's logits for `step`, a call of one token.
void append_in_place(Document& decoder, const DecoderShape& shape, const Tensors& step,
                     const Evaluator& evaluate);

}  // namespace ortune
