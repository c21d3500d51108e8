#pragma once

#include <filesystem>

#include "engine/engine_options.h"
#include "engine/session_log.h"
#include "ort/library.h"
#include "ortune/runtime.h"

namespace ortune {

/// What one attempt at loading adds to EngineOptions.
struct LoadExtras {
  std::filesystem::path cache_folder;
  std::filesystem::path profile_prefix;
  std::filesystem::path optimised_copy;  ///< Where to save the graph once it is optimised.
  std::filesystem::path context_copy;    ///< Where to save it once it is compiled.
  bool already_optimised = false;
  bool in_shared_pool = false;  ///< The environment has the pool that helpers_of() describes.
};

/// The threads that work on one call.
ort::ThreadPool helpers_of(const EngineOptions& wanted);

/// ONNX Runtime's options for a session, with its providers attached.
ort::Handle<ort::OrtSessionOptions> make_ort_options(const Context& context, const Runtime& runtime,
                                                     const EngineOptions& wanted,
                                                     const LoadExtras& extras, SessionLog& log);

}  // namespace ortune
