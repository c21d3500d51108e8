#pragma once

// What this machine offers tune(): its cores and memory, and the providers and runtimes to race.

#include <cstdint>
#include <string>
#include <vector>

#include "measure/candidate.h"
#include "ortune/tune.h"

namespace ortune {

struct Environment {
  Machine machine;
  std::uint64_t memory = 0;  ///< Usable bytes.
  std::vector<Gpu> gpus;
  Candidate reference;             ///< Plain ONNX Runtime on the CPU.
  std::vector<Candidate> rivals;   ///< The other providers and runtimes, accelerators first.
  std::vector<std::string> notes;  ///< On those that are left out.
  std::string worth_installing;
};

/// The rivals are the providers that `options` name, or else all that the hardware and the
/// installed runtimes allow. A runtime that is named, or a lock file, narrows that. With
/// TuneOptions::install it first downloads runtimes, so call it before the budget starts.
Environment find_environment(const Context& context, const Model& model,
                             const TuneOptions& options);

struct OptionChange {
  std::string key;
  std::string value;
};

/// The values to try for the options that the candidate's first provider does not have set. Those
/// that lower precision are left out unless `lossy`.
std::vector<OptionChange> option_changes(const Candidate& candidate, bool lossy);

Candidate with_option(Candidate candidate, const OptionChange& change);

/// The same, unless the candidate has that value already: then the option is left at its default.
Candidate with_option_toggled(Candidate candidate, const OptionChange& change);

}  // namespace ortune
