#pragma once

#include <string_view>

#include "measure/load.h"
#include "measure/step_log.h"
#include "workflows/bench/bench_case.h"

namespace ortune {

inline constexpr std::string_view kStartBench = "start_bench";
inline constexpr std::string_view kRunBench = "run_bench";

Json start_request(const BenchCase& work, const SessionOptions& session,
                   const BenchOptions& options);

/// The child's side of bench().
class BenchHost {
 public:
  /// Loads the model and, unless the request says `load_only`, makes the first call.
  Json start(const Context& context, const Json& request);
  Json run(const Json& request);

 private:
  Configuration load(const Context& context, const Json& request);

  StepLog steps_;
  LoadGenerator::Call call_;
  LoadGenerator generator_;
};

}  // namespace ortune
