#pragma once

#include <filesystem>

#include "engine/engine_options.h"
#include "engine/session_log.h"
#include "ort/library.h"
#include "ortune/runtime.h"

namespace ortune {

/// The options that differ between attempts at loading one model.
struct LoadExtras {
  std::filesystem::path cache_folder;
  std::filesystem::path profile_prefix;
  std::filesystem::path optimised_copy;  ///< Where to save the graph once it is optimised.
  std::filesystem::path context_copy;    ///< Where to save it once it is compiled.
  bool already_optimised = false;
  bool in_shared_pool = false;  ///< The environment has the thread pool from intra_op_pool().
};

/// The intra-op thread pool that these options call for.
ort::ThreadPool intra_op_pool(const EngineOptions& wanted);

/// ONNX Runtime's options for a session, with its providers attached.
ort::Handle<ort::OrtSessionOptions> make_ort_options(const Context& context, const Runtime& runtime,
                                                     const EngineOptions& wanted,
                                                     const LoadExtras& extras, SessionLog& log);

}  // namespace ortune
