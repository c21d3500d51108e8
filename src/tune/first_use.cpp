#include "tune/first_use.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/channel.h"
#include "base/clock.h"
#include "engine/engine_options.h"
#include "hardware/machine.h"
#include "measure/race.h"
#include "models/model_files.h"
#include "plan/overrides.h"
#include "tasks/list.h"
#include "tune/gate.h"

namespace ortune {
namespace {

/// Compares the best call of each. There are too few for an interval, and noise only adds time.
double slowdown(Entrant& cpu, Entrant& other) {
  constexpr int kLeastRounds = 3;
  constexpr int kMostRounds = 20;
  Race race;
  const Stopwatch watch;
  while (race.next_round() < kLeastRounds ||
         (race.next_round() < kMostRounds && watch.seconds() < 1)) {
    race.play({&cpu, &other}, {.items = 1});
  }
  const auto best = [](const Entrant& entrant) {
    double seconds = INFINITY;
    for (const auto& [number, round] : entrant.rounds) seconds = std::min(seconds, round.seconds);
    return seconds;
  };
  return best(other) / best(cpu);
}

}  // namespace

Json check_first_use(const Context& loud, const Json& request) {
  const Context context = quieter(loud);
  const RealInputs inputs{.calls = calls_from(request.at("calls"))};
  const ShapeRanges ranges = request.at("ranges");
  const auto task = open_task(context, model_from(request.at("model")),
                              {.inputs = inputs.kinds(), .ranges = ranges});
  const Workload work{.task = task, .items = {inputs.calls.at(0)}};
  const auto load = [&](const std::string& provider, bool cache) {
    // Threads that spin would slow the other one down.
    const SessionOptions session{
        .runtime = request.at("runtime"),
        .providers = {provider},
        .cache = cache,
        .ranges = ranges,
        .overrides = pin({.threads = probe_machine().cores, .spinning = false}),
        .use_saved_plan = false};
    return load_here(context, work, {.session = session});
  };
  const auto answer = [&](const Entrant& entrant) {
    return entrant.instance->answer(work.items, Calls::as_timed, INFINITY).answers;
  };

  Entrant other;
  try {
    other.instance = load(request.at("provider"), request.at("cache"));
  } catch (const ProviderError& error) {
    if (error.reason() == ProviderError::Reason::cannot_start) throw;
    return fmt::format("it cannot take this model: {}", error.cause());
  }
  Entrant cpu{load("cpu", false)};
  const Results reference = answer(cpu);
  try {
    const std::string failure = judge({}, reference, {.batched = answer(other)}).failure;
    if (!failure.empty()) return fmt::format("its numbers are not the CPU's: {}", failure);
  } catch (const Error& error) {
    return fmt::format("it fails on this model: {}", error.cause());
  }
  const double ratio = slowdown(cpu, other);
  return ratio <= 1 ? ""
                    : fmt::format("it takes {:.2f} times as long as the CPU on this model", ratio);
}

}  // namespace ortune
