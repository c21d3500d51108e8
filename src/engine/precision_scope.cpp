#include "engine/precision_scope.h"

#include <algorithm>
#include <map>
#include <mutex>

#include "base/platform/system.h"

namespace ortune {
namespace {

struct OpenScopes {
  std::mutex mutex;
  std::map<std::string, int> counts;  ///< By variable.
};

OpenScopes& open_scopes() {
  static OpenScopes& scopes = *new OpenScopes;  // A model may outlive static objects.
  return scopes;
}

}  // namespace

PrecisionScope::PrecisionScope(std::string variable) {
  if (variable.empty()) return;
  const std::scoped_lock lock(open_scopes().mutex);
  int& count = open_scopes().counts[variable];
  if (count == 0 && platform::get_variable(variable.c_str())) return;
  if (count++ == 0) platform::set_variable(variable.c_str(), "0");
  variable_ = std::move(variable);
}

PrecisionScope::~PrecisionScope() {
  if (variable_.empty()) return;
  const std::scoped_lock lock(open_scopes().mutex);
  if (--open_scopes().counts[variable_] == 0) platform::unset_variable(variable_.c_str());
}

std::string precision_variable_of(const Providers& providers) {
  if (std::ranges::any_of(providers, &ProviderChoice::is_lossy)) return {};
  for (const ProviderChoice& provider : providers) {
    if (!provider.spec->precision_variable.empty()) {
      return std::string(provider.spec->precision_variable);
    }
  }
  return {};
}

}  // namespace ortune
