#pragma once

#include "base/json.h"
#include "media/tokenizer/tokenizer_file.h"

namespace ortune {

/// Changes `file.config` as transformers does when it loads a tokenizer with the `settings` of
/// tokenizer_config.json, and leaves alone what they agree on. Throws Error for a setting that
/// cannot be followed.
void apply_settings(const Json& settings, TokenizerFile& file);

}  // namespace ortune
