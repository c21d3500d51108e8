#pragma once

#include <memory>
#include <span>
#include <string>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/model.h"
#include "ortune/session_options.h"
#include "ortune/tensor.h"

namespace ortune {

/// How many threads will be calling a Session at the same time.
enum class Callers {
  one,   ///< Each call gets all of the threads.
  many,  ///< As many as the plan has streams; threads are divided between them.
};

/// Runs any model on tensors. Cheap to copy, and safe to call from several threads.
///
/// Numeric inputs and outputs are never copied. Where the settings have a `batch`, and the graph
/// proves that its rows are independent, larger calls are cut along the first axis and spread over
/// the streams.
///
/// A sequence `s` travels as tensors `s.0`, `s.1`, ..., and a map `m` as `m.keys` and `m.values`.
class ORTUNE_API Session {
 public:
  /// Throws if a requested provider cannot start; never substitutes another.
  Session(const Context& context, const Model& model, const SessionOptions& options = {},
          Callers callers = Callers::one);

  /// Computes the named outputs, or all of them. Borrows `inputs` until it returns. The results
  /// stay valid after the session is gone.
  [[nodiscard]] Tensors run(const Tensors& inputs, std::span<const std::string> outputs = {}) const;

  /// Computes `outputs` straight into their memory. Each needs the result's exact type and shape.
  void run_into(const Tensors& inputs, const Tensors& outputs) const;

  /// Makes a call on generated inputs, if the model takes them, so that the first real one is
  /// quick. Returns whether that call succeeded.
  bool warm_up() const;  // NOLINT(modernize-use-nodiscard)

  [[nodiscard]] const Configuration& configuration() const noexcept;
  /// A hash of everything that affects the numbers beyond the `exact` tolerance.
  [[nodiscard]] std::string fingerprint() const;

 private:
  friend struct SessionAccess;
  struct Impl;
  std::shared_ptr<Impl> impl_;
};

}  // namespace ortune
