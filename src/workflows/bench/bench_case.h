#pragma once

#include <string>
#include <vector>

#include "ortune/bench.h"
#include "tune/job.h"

namespace ortune {

/// One entry's work at one size. A job of `classify` has whole pictures for its calls.
struct BenchCase {
  Job job;
  std::size_t batch = 0;
  std::string inputs;
};

/// Adds what the user should know of the inputs to `notes`.
std::vector<BenchCase> cases_for(const Context& context, const BenchEntry& entry,
                                 const BenchOptions& options, std::vector<std::string>& notes);

/// Takes what `source` has, up to a limit, and returns a source that gives it again for each copy.
MediaSource replayable(const MediaSource& source);

/// The inputs of one call of the case, for explain().
ExplainOptions one_call_of(const BenchCase& work, ExplainOptions options);

}  // namespace ortune
