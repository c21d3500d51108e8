#pragma once

#include <string>

#include "ortune/model_config.h"
#include "schema/options.h"

namespace ortune {

/// What a configuration says about one model.
struct ConfigValues {
  /// The caller's values, over the configuration's for SessionOptions.
  OptionValues session;
  OptionValues task_defaults;  ///< For TaskRequest::defaults.
  std::string task;            ///< Empty if it names none.
};

/// ModelConfig::options_for() for options by name. Here a value in `above` wins even if it is the
/// default. Names that SessionOptions lacks pass through to ConfigValues::session. The table
/// `[serve.NAME]` applies only if `served` is its name, and then beats the others.
ORTUNE_API ConfigValues configured(const ModelConfig& config, const Context& context,
                                   const Model& model, const OptionValues& above,
                                   std::string_view served = {});

}  // namespace ortune
