#pragma once

#include <string>

#include "providers/choice.h"

namespace ortune {

/// TensorRT has no option to keep float32's precision, only an environment variable that cuBLAS and
/// cuDNN read too. It is 0 while any of these lives and no longer, so that other libraries in the
/// process keep TF32. A value that the user has set is left alone.
class PrecisionScope {
 public:
  /// Does nothing if `variable` is empty.
  explicit PrecisionScope(std::string variable);
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;
  ~PrecisionScope();

 private:
  std::string variable_;
};

/// The variable that these providers need; empty if there is none, or an option lowers precision.
std::string precision_variable_of(const Providers& providers);

}  // namespace ortune
