#pragma once

#include <memory>

#include "ortune/error.h"
#include "ortune/settings.h"
#include "plan/ranges.h"
#include "providers/choice.h"

namespace ortune {

struct SharedWeights;

struct EngineOptions {
  Settings settings;
  Providers providers;  ///< The CPU takes what they leave.
  Ranges ranges;
  bool cache = false;
  /// Record every node that runs, and pass all of ONNX Runtime's log on.
  bool profile = false;
  /// It is one of several modules or buckets that take turns, so all of them use one pool of helper
  /// threads.
  bool shared_pool = false;
  std::shared_ptr<const SharedWeights> weights;
};

/// An Error (`provider`) that tells which provider failed, and at what.
class ProviderError : public Error {
 public:
  enum class Reason {
    cannot_start,        ///< It would fail on any model: a library, driver or device is missing.
    model_refused,       ///< It starts, but cannot load or run this model.
    incomplete_profile,  ///< TensorRT split the graph, and wants shape profiles for the inner
                         ///< inputs.
  };

  ProviderError(const ProviderChoice& provider, std::string message, std::string cause,
                std::string hint, Reason reason = Reason::model_refused)
      : Error(ErrorCode::provider, std::move(message), std::move(cause), std::move(hint)),
        spec_(provider.spec),
        reason_(reason) {}

  [[nodiscard]] const ProviderSpec* spec() const { return spec_; }
  [[nodiscard]] Reason reason() const { return reason_; }

 private:
  const ProviderSpec* spec_;
  Reason reason_;
};

inline std::string start_failure(const ProviderChoice& provider) {
  return "the provider `" + std::string(provider.spec->name) + "` could not start";
}

}  // namespace ortune
