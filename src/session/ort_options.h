#pragma once

#include <filesystem>

#include "ortune/runtime.h"
#include "session/engine_options.h"
#include "session/session_log.h"

namespace ortune {

/// What one attempt at loading adds to EngineOptions.
struct LoadExtras {
  std::filesystem::path cache_folder;
  std::filesystem::path profile_prefix;
  std::filesystem::path optimised_copy;  ///< Where to save the graph once it is optimised.
  std::filesystem::path context_copy;    ///< Where to save it once it is compiled.
  bool already_optimised = false;
};

/// ONNX Runtime's options for a session, with its providers attached.
ort::Handle<ort::OrtSessionOptions> make_ort_options(const Context& context, const Runtime& runtime,
                                                     const EngineOptions& wanted,
                                                     const LoadExtras& extras, SessionLog& log);

}  // namespace ortune
