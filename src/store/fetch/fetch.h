#pragma once

#include "ortune/context.h"
#include "store/requests.h"

namespace ortune {

TextResponse fetch_text(const Context& context, const TextRequest& request);
int fetch_file(const Context& context, const FileRequest& request);
void fetch_wheel(const Context& context, const WheelRequest& request);

}  // namespace ortune
