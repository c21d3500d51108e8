#pragma once

// docs/kernels.md gives the inputs, outputs and attributes of each.

#include <vector>

#include "kernels/call.h"

namespace ortune::kernels {

void run_quantise(const Call& call);
void run_norm(const Call& call);
void run_linear(const Call& call);
void run_attention(const Call& call);
void run_pack(const Call& call);
void run_unpack(const Call& call);
void run_pool(const Call& call);

/// Where each text starts once padding is left out, and where the last one ends. A text reaches to
/// the last 1 in its row of `mask`.
std::vector<std::size_t> packed_starts(const Operand<std::int32_t>& mask);

}  // namespace ortune::kernels
