#pragma once

#include "base/json.h"
#include "plan/option_tables.h"

namespace ortune {

/// For handing options to the worker.
inline Json to_message(const SessionOptions& options) { return OptionValues::of(options).json(); }

inline SessionOptions session_options_from(const Json& message) {
  return OptionValues::from_json(message).as<SessionOptions>();
}

}  // namespace ortune
