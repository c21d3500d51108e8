#pragma once

#include <memory>
#include <optional>

#include "ortune/error.h"
#include "ortune/settings.h"
#include "plan/ranges.h"
#include "providers/choice.h"

namespace ortune {

struct SharedWeights;

struct EngineOptions {
  Settings settings;
  Providers providers;  ///< Nodes that they do not support run on the CPU.
  Ranges ranges;
  bool cache = false;
  /// Record every node that runs, and pass all of ONNX Runtime's log on.
  bool profile = false;
  /// Use the process-wide intra-op thread pool. This suits modules or buckets that run in turn.
  bool shared_pool = false;
  std::shared_ptr<const SharedWeights> weights;
};

/// The first of `providers` that has memory of its own.
inline std::optional<ProviderChoice> device_of(const Providers& providers) {
  for (const ProviderChoice& each : providers) {
    if (!each.spec->device_memory.empty()) return each;
  }
  return std::nullopt;
}

/// For an error of an engine's calls, which read no files.
inline bool is_out_of_memory(const Error& error) { return error.code() == ErrorCode::io; }

/// An Error (`provider`) that records which provider failed, and at which stage.
class ProviderError : public Error {
 public:
  enum class Reason {
    cannot_start,        ///< It would fail on any model: a library, driver or device is missing.
    model_refused,       ///< It starts, but cannot load or run this model.
    incomplete_profile,  ///< TensorRT split the graph, and needs shapes for the inner inputs.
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

}  // namespace ortune
