#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ortune/context.h"
#include "ortune/model.h"
#include "ortune/session_options.h"
#include "providers/choice.h"

namespace ortune {

inline constexpr std::string_view kFirstUseCheck = "first_use_check";

struct AutoChoice {
  std::string runtime;  ///< As Runtime::open() takes it.
  ProviderChoice provider;
  std::vector<PassedOver> passed_over;
};

/// With no plan: CUDA, then CoreML or DirectML, if on `sample` it gives the CPU's numbers and is no
/// slower; else the CPU. A child process makes that check once, and its verdict is kept.
AutoChoice choose_provider(const Context& context, const Model& model,
                           const SessionOptions& options, const std::function<Tensors()>& sample);

}  // namespace ortune
