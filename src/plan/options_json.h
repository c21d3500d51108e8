#pragma once

#include "base/json.h"
#include "ortune/session_options.h"

namespace ortune {

/// For handing options to the worker.
Json to_message(const SessionOptions& options);
SessionOptions session_options_from(const Json& message);

}  // namespace ortune
