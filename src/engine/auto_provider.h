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

/// Whether choose_provider() tries it.
bool is_tried_untuned(const ProviderSpec& provider);

/// Chooses the provider for `auto` when there is no plan. It tries CUDA, CoreML and DirectML, and
/// takes the first that matches the CPU's results on `sample` and is no slower. Otherwise it takes
/// the CPU. Each check runs once, in a child process, and its result is saved.
AutoChoice choose_provider(const Context& context, const Model& model,
                           const SessionOptions& options, const std::function<Tensors()>& sample);

}  // namespace ortune
