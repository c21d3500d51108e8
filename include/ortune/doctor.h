#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "ortune/context.h"
#include "ortune/export.h"
#include "ortune/hardware.h"
#include "ortune/model.h"
#include "ortune/runtime_store.h"

namespace ortune {

enum class ProviderStatus {
  ready,              ///< It ran a Conv and a MatMul correctly in a child process.
  other_system,       ///< It does not exist for this operating system.
  no_device,          ///< Its hardware is absent or hidden.
  no_driver,          ///< The driver is not installed, or does not respond.
  old_driver,         ///< The driver is too old for the runtime's CUDA.
  unsupported_gpu,    ///< The runtime has no code for this GPU.
  no_runtime,         ///< No installed runtime includes it.
  missing_libraries,  ///< Some libraries of its toolkit were not found.
  wrong_version,      ///< Its toolkit was found, but of another major version.
  failed,             ///< It reported an error, crashed, hung, or gave wrong results.
};

ORTUNE_API std::string_view to_string(ProviderStatus status) noexcept;

/// A shared library that a provider needs.
struct Dependency {
  std::string name;
  std::filesystem::path path;  ///< Empty if it was not found.
  std::string place;           ///< Such as `store`, `PyTorch`, `conda` or `system`.
  /// If the library was not found: a copy that is unusable because its version differs.
  std::filesystem::path other_version;
};

/// Something that is wrong, and what to do about it.
struct Finding {
  std::string problem;
  std::string remedy;
};

struct ProviderReport {
  std::string name;
  ProviderStatus status = ProviderStatus::failed;
  std::string runtime;                ///< The runtime it was tested with; empty if there was none.
  std::string reason;                 ///< Why it is not ready, or a caveat if it is ready.
  std::string remedy;                 ///< Empty if it is ready.
  std::vector<Dependency> libraries;  ///< In the order they are loaded.
  std::vector<Finding> model_findings;
  std::string plugin;  ///< The plugin that supplies it; empty if it is built into the runtime.
};

struct DoctorOptions {
  std::optional<Model> model;  ///< If set, also look for known issues with this model.
  std::string runtime;  ///< If empty, each provider is tested with the runtime a session would use.
  std::vector<std::string> providers;  ///< If empty, all providers are tested.
  /// First install runtimes that suit the hardware and repair damaged ones. Only the store changes.
  bool fix = false;
};

struct DoctorReport {
  Hardware hardware;
  std::vector<RuntimeInfo> runtimes;  ///< The installed runtimes for this platform.
  std::string recommended;            ///< What `install auto` would choose.
  std::vector<std::string> reasons;   ///< Why that runtime is recommended.
  std::vector<ProviderReport> providers;
  std::vector<Finding> findings;  ///< About the store, the lock file and Python environments.
  std::vector<std::filesystem::path> searched;  ///< The folders searched for missing libraries.
  std::vector<Installation> installed;          ///< What `fix` installed.
};

/// Tests each provider in a child process. Without `fix`, it downloads and changes nothing.
ORTUNE_API DoctorReport doctor(const Context& context, const DoctorOptions& options = {});

}  // namespace ortune
