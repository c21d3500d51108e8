#pragma once

#include <mutex>
#include <string>

#include "engine/engine_options.h"
#include "ortune/tensor.h"

namespace ortune {

/// TensorRT has no option to keep float32's precision, only an environment variable that cuBLAS and
/// cuDNN read too. It is set while this lives and no longer, so that other libraries in the process
/// keep TF32. A value that the user has set is left alone.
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

/// Tells when a provider may compile, and so needs that variable: at loading, and without a shape
/// profile also whenever an input leaves the range of shapes that it has had.
class CompileWatch {
 public:
  explicit CompileWatch(const Providers& providers);

  /// The variable to set; empty if no provider needs one.
  [[nodiscard]] const std::string& variable() const { return variable_; }
  /// Notes the shape, and returns whether it widens the input's range.
  bool widens(const std::string& input, const Shape& shape);

 private:
  std::string variable_;
  std::mutex mutex_;
  Shapes least_;
  Shapes most_;
};

}  // namespace ortune
