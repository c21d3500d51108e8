#include "tune/first_use.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/channel.h"
#include "base/clock.h"
#include "engine/engine.h"
#include "hardware/machine.h"
#include "models/model_files.h"
#include "tune/gate.h"

namespace ortune {
namespace {

/// The best of several turns each, which noise cannot make faster than it is.
double slowdown(const Engine& cpu, const Engine& other, const Tensors& inputs) {
  constexpr int kLeastRounds = 3;
  constexpr int kMostRounds = 20;
  std::array<double, 2> best{INFINITY, INFINITY};
  const Stopwatch total;
  for (int round = 0; round < kLeastRounds || (round < kMostRounds && total.seconds() < 1);
       ++round) {
    for (std::size_t i = 0; i < best.size(); ++i) {
      const Stopwatch watch;
      std::ignore = (i == 0 ? cpu : other).run(inputs, {});
      best[i] = std::min(best[i], watch.seconds());
    }
  }
  return best[1] / best[0];
}

}  // namespace

Json check_first_use(const Context& context, const Json& request) {
  const ShapeRanges ranges = request.at("ranges");
  const Model model = with_fixed_dimensions(model_from(request.at("model")), ranges);
  const Runtime runtime = Runtime::open(context, request.at("runtime").get<std::string>());
  const Tensors inputs = calls_from(request.at("calls")).at(0);
  // Threads that spin would slow the other one down.
  const EngineOptions plain{.settings = {.threads = probe_machine().cores, .spinning = false},
                            .ranges = Ranges::resolve(model.info(), ranges)};
  EngineOptions wanted = plain;
  wanted.providers = {ProviderChoice::parse(request.at("provider").get<std::string>())};
  wanted.cache = request.at("cache");
  std::optional<Engine> other;
  try {
    other.emplace(context, runtime, model, wanted);
  } catch (const ProviderError& error) {
    if (error.message() == start_failure(wanted.providers[0])) throw;
    return fmt::format("it cannot take this model: {}", error.cause());
  }
  const Engine cpu(context, runtime, model, plain);
  const Tensors reference = cpu.run(inputs, {});
  try {
    const Judgement judgement = judge({}, {reference}, {.batched = {other->run(inputs, {})}});
    if (!judgement.failure.empty()) {
      return fmt::format("its numbers are not the CPU's: {}", judgement.failure);
    }
  } catch (const Error& error) {
    return fmt::format("it fails on this model: {}", error.cause());
  }
  const double ratio = slowdown(cpu, *other, inputs);
  return ratio <= 1 ? ""
                    : fmt::format("it takes {:.2f} times as long as the CPU on this model", ratio);
}

}  // namespace ortune
