#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "ortune/error.h"

namespace ortune {

/// Refuses a part of tokenizer.json by name. Guessing at it would give wrong vectors.
[[noreturn]] inline void refuse_part(std::string_view part, std::string_view type) {
  throw Error(ErrorCode::unsupported, "cannot use this model's tokenizer",
              fmt::format("its {} is `{}`, which ortune does not support", part, type),
              "tokenize the texts elsewhere, and pass the ids to `ortune run`");
}

/// Throws the error for a malformed tokenizer.json.
[[noreturn]] inline void reject_tokenizer(std::string cause) {
  throw Error(ErrorCode::invalid_model, "cannot use this model's `tokenizer.json`",
              std::move(cause), "restore the file from where the model came from");
}

/// Limits the growth of a text. Growth multiplies over steps, so a small file could exhaust memory.
inline void check_growth(std::size_t before, std::size_t after) {
  if (after > (64 * before) + 4096) reject_tokenizer("its steps make a text over 64 times as long");
}

}  // namespace ortune
