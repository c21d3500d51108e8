#pragma once

// A machine with a simulated clock, on which a minute of tuning takes milliseconds.

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "base/json.h"
#include "plan/overrides.h"
#include "support/fixtures.h"
#include "tune/tuning.h"

namespace ortune::test {

/// It has four cores, and runs the text model letters_model(). An answer is a vector of length 1.
/// The members say how each candidate behaves; the functions may also throw.
class SimulatedMachine final : public Runner {
 public:
  static constexpr double kItemSeconds = 0.003;

  explicit SimulatedMachine(unsigned seed = 1) : random(seed) {
    ContextOptions quiet;
    quiet.home = store_.path();
    quiet.log = [](LogLevel, std::string_view) {};
    context = Context(quiet);
  }

  /// Samples or generates the inputs, as tune() does first.
  void prepare(std::vector<std::string> texts = {}) {
    Work work;
    work.inputs.texts = std::move(texts);
    inputs = prepare_inputs(context, letters_model(), work, options);
  }

  /// All of tune() that follows prepare().
  TuneReport tune(double budget = 60) {
    if (!inputs.timed.task) prepare();
    return run_tuning(start(budget));
  }

  /// For running a single stage. The survey has taken no time.
  Tuning surveyed(double budget) {
    static const TuningInputs generated = prepare_inputs(context, letters_model(), {}, {});
    if (!inputs.timed.task) inputs = generated;
    Tuning tuning = start(budget);
    tuning.survey = {.baseline = environment.reference, .work = inputs.timed};
    tuning.survey.checked.assign(4, Text{"a"});
    tuning.survey.reference.assign(4, vector_at(0));
    return tuning;
  }

  /// The layers that the candidate's last `int8` rewrite quantises, with their errors.
  static LayerErrors layers_of(const Candidate& candidate) {
    LayerErrors layers;
    for (const Rewrite& each : candidate.rewrites) {
      if (each.name == "int8") layers = parse_json(each.parameters).at("layers");
    }
    return layers;
  }

  [[nodiscard]] double now() const override { return now_; }

  std::unique_ptr<Instance> load(const Workload& /*workload*/, const LoadOptions& how,
                                 double timeout) override {
    const Candidate candidate{.providers = how.session.providers,
                              .rewrites = how.session.recipe.value_or(Recipe()).rewrites,
                              .settings = overridden({}, how.session.overrides)};
    spend(load_seconds(candidate), timeout);
    return std::make_unique<Process>(*this, candidate);
  }

  /// Its estimates are useless, so that only measure_layers() can find the worst layers.
  Calibrated calibrate(const GraphRun& /*run*/, double timeout) override {
    spend(0.1, timeout);
    LayerErrors estimates = layer_losses;
    for (auto& [name, estimate] : estimates) estimate = 1;
    return {Json{{"layers", layer_losses}}.dump(), estimates};
  }
  LayerErrors measure_layers(const GraphRun& /*run*/, double /*timeout*/) override {
    return layer_losses;
  }
  std::string find_non_finite(const GraphRun& /*run*/, double /*timeout*/) override {
    return "`culprit`";
  }
  std::string make_samples(const GraphRun& /*run*/, double /*timeout*/) override { return "{}"; }
  std::vector<FusionReport> report_fusion(const GraphRun& /*run*/, double /*timeout*/) override {
    return fusion;
  }
  Observation profile(const GraphRun& /*run*/, double /*timeout*/) override { return {}; }

  Context context;
  TuneOptions options;
  TuningInputs inputs;
  Environment environment{.machine = {.cpu = "simulated", .cores = 4},
                          .memory = std::uint64_t{64} << 30U,
                          .reference = {.runtime = "cpu@1.32.0", .settings = {.threads = 0}}};

  /// The time for an item, in units of kItemSeconds. The baseline has 0 threads.
  std::function<double(const Candidate&)> cost = [](const Candidate& of) {
    return of.settings.threads == 0 ? 4.0 : 1.0;
  };
  std::function<double(const Candidate&)> load_seconds = [](const Candidate&) { return 0.5; };
  /// What an answer takes off its cosine with the right one. Quantised layers add their losses.
  std::function<double(const Candidate&, const Item&, double of_layers)> loss =
      [](const Candidate&, const Item&, double of_layers) { return of_layers; };
  /// The cosine between an answer alone and in a batch.
  std::function<double(const Candidate&)> invariance = [](const Candidate&) { return 1.0; };
  LayerErrors layer_losses;
  std::vector<FusionReport> fusion;
  double noise = 0.02;  ///< The standard deviation of the logarithm of a round's time.
  double cancel_at = INFINITY;
  std::mt19937 random;

  std::size_t round_items = 0;  ///< Of the round that is being timed.
  std::size_t most_loaded = 0;

 private:
  class Process final : public Instance {
   public:
    Process(SimulatedMachine& machine, Candidate candidate)
        : machine_(machine), candidate_(std::move(candidate)) {
      configuration.settings = candidate_.settings;
      machine_.most_loaded = std::max(machine_.most_loaded, ++machine_.loaded_);
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() override { --machine_.loaded_; }

    Replies answer(std::span<const Item> items, Calls calls, double timeout) override {
      machine_.spend(kItemSeconds * static_cast<double>(items.size()), timeout);
      double of_layers = 0;
      for (const auto& [name, each] : layers_of(candidate_)) of_layers += each;
      const bool alone = calls == Calls::one_by_one || candidate_.settings.batch == 1;
      const double drift = alone ? std::acos(machine_.invariance(candidate_)) : 0;
      Replies replies{.seconds = std::vector(items.size(), kItemSeconds)};
      for (const Item& item : items) {
        const double angle = std::acos(1 - machine_.loss(candidate_, item, of_layers)) + drift;
        replies.answers.push_back(angle == 0 ? right_ : vector_at(angle));
      }
      return replies;
    }

    Round time(const Load& load, double timeout) override {
      machine_.round_items = load.items;
      const double seconds = kItemSeconds * machine_.cost(candidate_) *
                             static_cast<double>(load.items) *
                             std::exp(machine_.noise * std::normal_distribution()(machine_.random));
      machine_.spend(seconds, timeout);
      return {.seconds = seconds, .calls = 1, .items = load.items, .end = load.first + load.items};
    }

    /// A batch takes 0.1 ms and a megabyte for each token.
    Footprint stress(double seconds, double timeout) override {
      machine_.spend(seconds, timeout);
      const int tokens = candidate_.settings.batch_tokens;
      return {tokens * 1e-4, static_cast<std::uint64_t>(tokens) * 1'000'000};
    }

    bool has_independent_rows(double /*timeout*/) override { return true; }

   private:
    SimulatedMachine& machine_;
    Candidate candidate_;
    Tensors right_ = vector_at(0);
  };

  static Tensors vector_at(double angle) {
    return {{"embedding",
             floats({static_cast<float>(std::cos(angle)), static_cast<float>(std::sin(angle))},
                    {1, 2})}};
  }

  Tuning start(double budget) {
    return {*this, context, options, environment, inputs, {*this, budget, context, "tuning"}};
  }

  void spend(double seconds, double timeout) {
    now_ += std::min(seconds, timeout);
    if (now_ >= cancel_at) throw Error(ErrorCode::cancelled, "cancelled");
    if (seconds > timeout) throw Error(ErrorCode::timeout, "no answer", "no answer");
  }

  Scratch store_;
  double now_ = 0;
  std::size_t loaded_ = 0;
};

/// The first trial whose name holds `part`.
inline Trial trial_named(const std::vector<Trial>& trials, const std::string& part) {
  const auto found = std::ranges::find_if(
      trials, [&](const Trial& trial) { return trial.name.find(part) != std::string::npos; });
  return found == trials.end() ? Trial{} : *found;
}

}  // namespace ortune::test
