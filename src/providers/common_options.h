#pragma once

// Options that several providers have in common.

#include <string_view>

#include "providers/spec.h"

namespace ortune {

/// This is always sent, because ONNX Runtime reports which CUDA library is missing only from the
/// call that sets options.
inline constexpr OptionSpec kDeviceIdOption{
    .key = "device_id",
    .type = integer(0),
    .value = "0",
    .help = "The index of the device",
    .always = true,
    .role = Role::device_index,
    .bits = {1},
};

inline constexpr OptionSpec kUseArenaOption{
    .key = "use_arena",
    .type = kFlag,
    .value = "true",
    .help = "Keep working memory between calls",
    .always = true,
    .bits = {1},
};

inline constexpr OptionSpec kArenaGrowthOption{
    .key = "arena_extend_strategy",
    .type = one_of("kNextPowerOfTwo|kSameAsRequested"),
    .help = "How the device's memory arena grows",
};

/// An address in the caller's process. It is text, because an `ortune.toml` that comes with a model
/// may set numbers.
constexpr OptionSpec address_option(std::string_view key, std::string_view help, int since = 20) {
  return {.key = key, .type = kText, .help = help, .since = since};
}

inline constexpr OptionSpec kUserStreamOption =
    address_option("user_compute_stream", "The address of the caller's own `cudaStream_t`");

inline constexpr OptionSpec kHasUserStreamOption{
    .key = "has_user_compute_stream",
    .type = kFlag,
    .help = "Compute on `user_compute_stream`; setting that implies it",
};

constexpr OptionSpec arena_limit_option(std::string_view key) {
  return {.key = key, .type = kBytes, .help = "The size limit of the device's memory arena"};
}

constexpr OptionSpec dump_subgraphs_option(std::string_view key) {
  return {.key = key,
          .type = kFlag,
          .help = "Write the subgraphs that the provider runs as ONNX files"};
}

/// One of the three options of a TensorRT shape profile.
constexpr OptionSpec shape_profile_option(std::string_view key, Role role) {
  std::string_view help =
      "The usual shapes to compile for, as `x:1x3,y:1`; default: from `--dim` and `--opt-shapes`";
  if (role == Role::min_shapes) {
    help =
        "The smallest shapes to compile for, as `x:1x3,y:1`; default: from `--dim` and "
        "`--min-shapes`";
  } else if (role == Role::max_shapes) {
    help =
        "The largest shapes to compile for, as `x:1x3,y:1`; default: from `--dim` and "
        "`--max-shapes`";
  }
  return {.key = key, .type = kText, .help = help, .role = role};
}

}  // namespace ortune
