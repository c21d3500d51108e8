#pragma once

#include "media/tokenizer/token_model.h"

namespace ortune {

std::shared_ptr<const TokenModel> make_wordpiece(const TokenizerFile& file);

}  // namespace ortune
