// tune() with no budget, on simulated machines with 20% noise and a busy neighbour.

#include <iostream>

#include "tune/simulated_machine.h"

namespace ortune::test {
namespace {

/// The true costs of one model on one machine, drawn at random.
class Landscape {
 public:
  Landscape(std::mt19937& random, bool by_rows) : by_rows_(by_rows) {
    const auto between = [&](double low, double high) {
      return std::uniform_real_distribution(low, high)(random);
    };
    for (const int streams : {1, 2, 4}) of_streams_[streams] = between(1, 1.4);
    best_size_ = by_rows ? between(1, 6) : between(6, 10);
    steepness_ = between(0.02, 0.1);
    no_arena_ = between(0.9, 1.15);
    no_pattern_ = between(0.95, 1.05);
    fused_ = between(0.65, 1.1);
    int8_ = between(0.5, 1.1);
  }

  double operator()(const Candidate& of) const {
    const Settings& settings = of.settings;
    if (settings.threads == 0) return 4;
    // Tokens count for each thread, since they have to fit into its cache.
    const double size = by_rows_ ? settings.batch : settings.batch_tokens * settings.streams / 4.0;
    return of_streams_.at(settings.streams) * 4 / settings.threads *
           (1 + (steepness_ * std::pow(std::abs(std::log2(size) - best_size_), 1.5))) *
           (settings.arena ? 1 : no_arena_) * (settings.memory_pattern ? 1 : no_pattern_) *
           (has_rewrite(of, "fuse") ? fused_ : 1) * (has_rewrite(of, "int8") ? int8_ : 1);
  }

  /// By trying everything.
  [[nodiscard]] double least() const {
    std::vector<std::vector<Rewrite>> recipes{{}};
    if (!by_rows_) recipes.insert(recipes.end(), {{{"fuse"}}, {{"fuse"}, {"int8"}}});
    double least = INFINITY;
    for (const auto& recipe : recipes) {
      for (const auto& [streams, cost] : of_streams_) {
        for (int size = 1; size <= 8192; size *= 2) {
          const Settings settings{.threads = 4,
                                  .streams = streams,
                                  .arena = no_arena_ > 1,
                                  .memory_pattern = no_pattern_ > 1,
                                  .batch = size,
                                  .batch_tokens = size};
          least = std::min(least, (*this)({.rewrites = recipe, .settings = settings}));
        }
      }
    }
    return least;
  }

 private:
  bool by_rows_;
  std::map<int, double> of_streams_;
  double best_size_;  ///< Its logarithm.
  double steepness_;
  double no_arena_;
  double no_pattern_;
  double fused_;
  double int8_;
};

void expect_good_and_honest_plans(bool by_rows) {
  int near_best = 0;
  int covered = 0;
  double seconds = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    SimulatedMachine machine(seed);
    const Landscape cost(machine.random, by_rows);
    machine.cost = cost;
    machine.noise = machine.busy = 0.2;
    machine.bias = 0.01;
    // MiniLM takes about 1 ms for a short text on four cores.
    machine.item_seconds =
        0.001 * std::pow(3, std::uniform_real_distribution(-1.0, 1.0)(machine.random));
    machine.layer_losses = {{"a", 1e-5}};
    machine.options.save = false;
    by_rows ? machine.prepare_rows(1024) : machine.prepare_transformer(200);

    const TuneReport report = machine.tune(std::nullopt);
    const double of_plan = cost(candidate_of(report.plan));
    near_best += cost.least() / of_plan >= 0.93 ? 1 : 0;
    const Trial& careful = *std::ranges::find(report.trials, true, &Trial::careful);
    const double truth = cost({.settings = careful.settings}) / of_plan;
    const Ratio claim = report.plan.over_careful.value_or(Ratio{0, 0, 0});
    covered += claim.low <= truth && truth <= claim.high ? 1 : 0;
    seconds += report.seconds / 100;
  }
  EXPECT_GE(near_best, 95);
  EXPECT_GE(covered, 90);
  std::cout << near_best << " within 7% of the best, " << covered << " claims hold, " << seconds
            << " simulated seconds each\n";
}

TEST(NoisyMachine, ATransformersPlanIsNearTheBestAndItsClaimHolds) {
  expect_good_and_honest_plans(false);
}

TEST(NoisyMachine, APlanForTensorsIsNearTheBestAndItsClaimHolds) {
  expect_good_and_honest_plans(true);
}

TEST(NoisyMachine, ALossyPlanIsSavedOnlyIfItBeatsTheBestExactOne) {
  const auto lossy_plans = [](double int8_cost) {
    int count = 0;
    for (unsigned seed = 0; seed < 10; ++seed) {
      SimulatedMachine machine(seed);
      machine.prepare_transformer(200);
      machine.noise = machine.busy = 0.2;
      machine.layer_losses = {{"a", 1e-5}};
      machine.cost = [&](const Candidate& of) { return has_rewrite(of, "int8") ? int8_cost : 1; };
      count += machine.tune(std::nullopt).plan.quality.empty() ? 0 : 1;
    }
    return count;
  };
  EXPECT_EQ(lossy_plans(233.0 / 198), 0);
  EXPECT_EQ(lossy_plans(1 / 1.35), 10);
}

}  // namespace
}  // namespace ortune::test
