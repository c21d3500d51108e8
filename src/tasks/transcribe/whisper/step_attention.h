#pragma once

#include "graph/document.h"
#include "tasks/transcribe/whisper/speech_spec.h"

// Fuses the attention of a decoder that reads one token. Both functions do nothing unless the new
// graph gives the old one's logits for `step`, a call of one token.

namespace ortune {

/// The inputs that append_in_place() adds: int32 `[1]`, and the shape that the past had before.
inline constexpr const char* kPastLength = "past_length";
inline constexpr const char* kPastShape = "past_shape";

/// An exported decoder concatenates its whole cache with each new token, which copies it. This
/// gives it the CPU's `DecoderMaskedMultiHeadAttention` instead: the past then has room for all
/// positions, and is given as the present too. Outputs other than those and the logits are dropped.
void append_in_place(Document& decoder, const DecoderShape& shape, const Tensors& step,
                     const Evaluator& evaluate);

/// For a device. It gives the step graph `MultiHeadAttention`, which reads the cache as it lies.
/// The position may then come from the input kPastLength, and not from arithmetic on shapes, which
/// would go back and forth between the host and the device.
void fuse_step(Document& decoder, const DecoderShape& shape, Tensors step,
               const Evaluator& evaluate);

}  // namespace ortune
