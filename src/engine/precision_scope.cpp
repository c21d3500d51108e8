#include "engine/precision_scope.h"

#include <algorithm>
#include <map>

#include "base/platform/system.h"

namespace ortune {
namespace {

struct OpenScopes {
  std::mutex mutex;
  std::map<std::string, int> counts;  ///< By variable.
};

OpenScopes& open_scopes() {
  static OpenScopes scopes;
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

CompileWatch::CompileWatch(const Providers& providers) {
  if (std::ranges::any_of(providers, &ProviderChoice::is_lossy)) return;
  for (const ProviderChoice& provider : providers) {
    if (variable_.empty()) variable_ = provider.spec->precision_variable;
  }
}

bool CompileWatch::widens(const std::string& input, const Shape& shape) {
  const std::scoped_lock lock(mutex_);
  Shape& least = least_[input];
  Shape& most = most_[input];
  bool wider = least.size() != shape.size();
  if (wider) least = most = shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    wider |= shape[axis] < least[axis] || shape[axis] > most[axis];
    least[axis] = std::min(least[axis], shape[axis]);
    most[axis] = std::max(most[axis], shape[axis]);
  }
  return wider;
}

}  // namespace ortune
