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

/// An Error (`provider`) that tells which provider could not start, or could not take the model.
class ProviderError : public Error {
 public:
  ProviderError(const ProviderChoice& provider, std::string message, std::string cause,
                std::string hint)
      : Error(ErrorCode::provider, std::move(message), std::move(cause), std::move(hint)),
        spec_(provider.spec) {}

  [[nodiscard]] const ProviderSpec* spec() const { return spec_; }

 private:
  const ProviderSpec* spec_;
};

inline std::string start_failure(const ProviderChoice& provider) {
  return "the provider `" + std::string(provider.spec->name) + "` could not start";
}

}  // namespace ortune
