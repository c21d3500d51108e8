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
  ready,              ///< A child process ran a Conv and a MatMul on it, with the right numbers.
  other_system,       ///< It does not exist for this operating system.
  no_device,          ///< Its hardware is absent or hidden.
  no_driver,          ///< The driver is not installed, or does not answer.
  old_driver,         ///< The driver is too old for the runtime's CUDA.
  unsupported_gpu,    ///< The runtime has no code for this GPU.
  no_runtime,         ///< No runtime that is installed holds it.
  missing_libraries,  ///< Some of its toolkit was not found.
  wrong_version,      ///< Its toolkit was found, but of another major version.
  failed,             ///< It reported an error, crashed, hung, or gave wrong numbers.
};

ORTUNE_API std::string_view to_string(ProviderStatus status) noexcept;

/// A shared library that a provider needs.
struct Dependency {
  std::string name;
  std::filesystem::path path;  ///< Empty if it was not found.
  std::string place;           ///< Such as `store`, `PyTorch`, `conda` or `system`.
  /// For one that was not found: a copy that cannot stand in, being of another version.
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
  std::string runtime;                ///< The one it was tried with; empty if there was none.
  std::string reason;                 ///< Why it is not ready; for a ready one, any caveat.
  std::string remedy;                 ///< Empty for a ready one.
  std::vector<Dependency> libraries;  ///< In the order they are loaded.
  std::vector<Finding> model_findings;
  std::string plugin;  ///< The plugin that it came from; empty if the runtime itself holds it.
};

struct DoctorOptions {
  std::optional<Model> model;          ///< Check it against the providers too.
  std::string runtime;                 ///< Empty: for each provider, the one a session would take.
  std::vector<std::string> providers;  ///< Empty: all of them.
  /// First install what the hardware could use, and repair what is damaged. Only the store changes.
  bool fix = false;
};

struct DoctorReport {
  Hardware hardware;
  std::vector<RuntimeInfo> runtimes;  ///< Those in the store for this platform.
  std::string recommended;            ///< What `install auto` would choose.
  std::vector<std::string> reasons;   ///< Why.
  std::vector<ProviderReport> providers;
  std::vector<Finding> findings;  ///< About the store, the lock file and Python environments.
  std::vector<std::filesystem::path> searched;  ///< The folders searched for missing libraries.
  std::vector<Installation> installed;          ///< By `fix`.
};

/// Tries every provider in a child process. Without `fix`, it downloads and changes nothing.
ORTUNE_API DoctorReport doctor(const Context& context, const DoctorOptions& options = {});

}  // namespace ortune
