#pragma once

// The providers and runtimes that tune() races.

#include <string>
#include <vector>

#include "ortune/runtime.h"
#include "ortune/tune.h"
#include "providers/choice.h"

namespace ortune {

struct Contender {
  [[nodiscard]] std::string name() const;

  std::string runtime;
  std::string path;  ///< Of the runtime's library.
  Providers providers;
  std::vector<Rewrite> rewrites;
};

struct Lineup {
  std::vector<Contender> contenders;  ///< Accelerators first. The CPU of the reference is not one.
  std::vector<std::string> notes;     ///< On those that are left out.
  std::string worth_installing;
};

/// The providers that `options` name; else every one that the hardware and the installed runtimes
/// allow. A runtime that is named, or a lock file, narrows that.
Lineup line_up(const Context& context, const Model& model, const Runtime& reference,
               const TuneOptions& options);

struct OptionChange {
  std::string key;
  std::string value;
};

/// The values to try for those options of a contender's first provider that are not set. Ones that
/// lower precision are left out unless `lossy`.
std::vector<OptionChange> option_changes(const Contender& contender, bool lossy);

}  // namespace ortune
