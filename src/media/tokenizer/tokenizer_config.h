#pragma once

#include "base/json.h"
#include "media/tokenizer/tokenizer_file.h"

namespace ortune {

/// Applies the `settings` of tokenizer_config.json to `file.config`, as transformers does. Parts
/// that already agree are not touched. Throws Error for an unsupported setting.
void apply_settings(const Json& settings, TokenizerFile& file);

}  // namespace ortune
