#pragma once

// Loads the graphs of a speech model, each role on its own providers.

#include "engine/engine.h"
#include "tasks/transcribe/speech_model.h"

namespace ortune {

/// How the graphs of one role are to be loaded.
struct RoleLoader {
  /// `finish` may change the graph once more after the rewrites.
  [[nodiscard]] std::unique_ptr<Engine> load(
      const Model& module, const std::function<Model(const Model&)>& finish = {}) const;
  /// Its two steps, for a module that is loaded in parts.
  [[nodiscard]] Model graph_of(const Model& module) const;
  [[nodiscard]] std::unique_ptr<Engine> load_part(const Model& graph, Ranges ranges = {}) const;
  /// Whether the role's values can stay on a device from step to step.
  [[nodiscard]] bool can_keep_values() const;

  const Context& context;
  Runtime runtime;
  Settings settings;
  std::vector<std::string> providers;
  std::vector<Rewrite> rewrites;
  SessionOptions session;
};

/// A role other than the encoder's.
struct SteppingRole {
  std::string name;
  Model graph;  ///< The one that runs at each step.
  std::optional<SessionOptions> own;
  /// Whether several clips can share a call, and each get what it would alone.
  bool (*takes_rows)(const GraphInfo&) = nullptr;
  std::function<void(const RoleLoader&)> load;  ///< It is called again after a fallback.
  /// It is large, so `auto` runs it on the encoder's device if its values can stay there.
  bool follows_encoder = false;
};

struct LoadedEncoder {
  SpeechPlacement placement;
  std::unique_ptr<Engine> engine;
};

LoadedEncoder load_modules(const Context& context, const SpeechModel& model,
                           const SessionOptions& session, const std::vector<SteppingRole>& roles);

}  // namespace ortune
