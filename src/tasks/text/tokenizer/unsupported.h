#pragma once

#include <fmt/format.h>

#include <string_view>

#include "ortune/error.h"

namespace ortune {

/// Refuses a part of tokenizer.json by name. Guessing at it would give wrong vectors.
[[noreturn]] inline void refuse_part(std::string_view part, std::string_view type) {
  throw Error(ErrorCode::unsupported, "cannot use this model's tokenizer",
              fmt::format("its {} is `{}`, and ortune reads WordPiece tokenizers only", part, type),
              "tokenize the texts elsewhere, and pass the ids to `ortune run`");
}

}  // namespace ortune
