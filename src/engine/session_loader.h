#pragma once

#include <filesystem>
#include <string>

#include "engine/open_session.h"
#include "engine/ort_options.h"

namespace ortune {

/// Creates the ONNX Runtime session of an OpenSession. It knows nothing of the cache, which may
/// call load() several times with different files.
class SessionLoader {
 public:
  /// Sets up the environment and the log of `session`. All arguments must outlive the loader.
  SessionLoader(const Context& context, const Runtime& runtime, const Model& model,
                const EngineOptions& options, OpenSession& session);

  /// Replaces the session's handle with one for `graph`, which is the model's file or a form of it.
  /// An empty path loads a model that is in memory.
  void load(const std::filesystem::path& graph, const LoadExtras& extras);

  /// False if the last load() failed while it set up the providers, before it read any graph.
  [[nodiscard]] bool providers_started() const { return providers_started_; }

 private:
  ort::Handle<ort::OrtSession> create(const ort::Library& library,
                                      const std::filesystem::path& graph,
                                      ort::OrtSessionOptions* options);
  void confirm(const std::filesystem::path& graph) const;
  [[noreturn]] void reject(const std::string& cause) const;

  const Context& context_;
  const Runtime& runtime_;
  const Model& model_;
  const EngineOptions& options_;
  OpenSession& session_;
  bool cpu_only_;
  bool providers_started_ = true;
};

}  // namespace ortune
