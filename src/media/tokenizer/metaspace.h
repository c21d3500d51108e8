#pragma once

#include <string>

#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {

/// SentencePiece's way of writing spaces, as both the pre-tokenizer and the decoder declare it.
struct Metaspace {
  enum class Prepend { always, first, never };

  explicit Metaspace(const Json& config)
      : mark(read_character(config.at("replacement"))),
        splits(optional_member<bool>(config, "split").value_or(true)) {
    const auto scheme = optional_member<std::string>(config, "prepend_scheme").value_or("always");
    if (scheme == "never" || !optional_member<bool>(config, "add_prefix_space").value_or(true)) {
      prepend = Prepend::never;
    } else if (scheme == "first") {
      prepend = Prepend::first;
    } else if (scheme != "always") {
      refuse_part("`prepend_scheme`", scheme);
    }
  }

  char32_t mark;
  bool splits;
  Prepend prepend = Prepend::always;
};

}  // namespace ortune
