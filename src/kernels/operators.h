#pragma once

// base/fused_operators.h gives the operands and attributes of each.

#include "kernels/call.h"

namespace ortune::kernels {

void run_quantise(const Call& call);
void run_norm(const Call& call);
void run_linear(const Call& call);
void run_dense(const Call& call);
void run_position_dense(const Call& call);
void run_dense16(const Call& call);
void run_attention(const Call& call);
void run_relative_attention(const Call& call);
void run_pack(const Call& call);
void run_unpack(const Call& call);
void run_pool(const Call& call);
void run_direct_conv(const Call& call);
void run_direct_conv8(const Call& call);
void run_winograd_conv(const Call& call);
void run_transposed_conv(const Call& call);
void run_depthwise_conv(const Call& call);
void run_window_pool(const Call& call);
void run_global_pool(const Call& call);
void run_combine(const Call& call);

}  // namespace ortune::kernels
