#pragma once

// A machine with a simulated clock, on which a minute of tuning takes milliseconds.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <random>

#include "base/json.h"
#include "plan/overrides.h"
#include "support/fixtures.h"
#include "tune/tuning.h"

namespace ortune::test {

/// Texts that all have different tokens.
inline std::vector<std::string> different_texts(std::size_t count) {
  std::vector<std::string> texts;
  for (std::size_t number = 1; number <= count; ++number) {
    std::string& text = texts.emplace_back();
    for (std::size_t rest = number + 531'441; rest > 0; rest /= 3) text += {"abc"[rest % 3], ' '};
  }
  return texts;
}

inline Candidate candidate_of(const Plan& plan) {
  return {.providers = plan.providers,
          .rewrites = plan.recipe.rewrites,
          .settings = plan.settings,
          .module_providers = plan.module_providers};
}

inline bool has_rewrite(const Candidate& candidate, const std::string& name) {
  return std::ranges::count(candidate.rewrites, name, &Rewrite::name) > 0;
}

/// It has four cores, and runs the text model letters_model() or a graph of independent rows. An
/// answer is a vector of length 1. The members say how each candidate behaves; the functions may
/// also throw.
class SimulatedMachine final : public Runner {
 public:
  static constexpr double kItemSeconds = 0.003;

  explicit SimulatedMachine(unsigned seed = 1) : random(seed) {
    ContextOptions quiet;
    quiet.home = store_.path();
    quiet.log = [this](LogLevel, std::string_view text) { log.emplace_back(text); };
    context = Context(quiet);
  }

  /// Samples or generates the inputs, as tune() does first.
  void prepare(std::vector<std::string> texts = {}) {
    Work work;
    work.inputs.texts = std::move(texts);
    inputs = prepare_inputs(context, letters_model(), work, options);
  }

  /// One call of so many rows, for a graph of tensors.
  void prepare_rows(std::int64_t rows) {
    Work work;
    work.inputs.calls = {{{"x", floats(std::vector<float>(rows * 4), {rows, 4})}}};
    inputs = prepare_inputs(context, Model::from_bytes(unary_graph("Relu")), work, options);
  }

  /// Makes the model look like a transformer, which can be fused and quantised.
  void prepare_transformer(std::size_t texts) {
    prepare(different_texts(texts));
    inputs.parts = {
        {.graph = {.operators = {{"MatMul", 9}, {"Softmax", 2}}, .precision = "float32"}}};
  }

  void add_rival(const std::string& provider) {
    environment.rivals.push_back({.runtime = "x@1.32.0", .providers = {provider}});
  }

  /// All of tune() that follows prepare().
  TuneReport tune(std::optional<double> budget = 60) {
    if (!inputs.timed.task) prepare();
    options.budget.reset();
    if (budget) options.budget.emplace(*budget);
    return run_tuning(start(budget.value_or(kNominalBudget)));
  }

  /// For running a single stage. The survey has taken no time.
  Tuning surveyed(double budget) {
    static const TuningInputs generated = prepare_inputs(context, letters_model(), {}, {});
    if (!inputs.timed.task) inputs = generated;
    Tuning tuning = start(budget);
    tuning.survey = {.baseline = environment.reference,
                     .work = inputs.timed,
                     .checked = std::vector<Item>(4, Text{"a"}),
                     .reference = Results(4, vector_at(0)),
                     .sizes = {1},
                     .pace = kItemSeconds,
                     .start_seconds = 0.5};
    sizes_ = {1};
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

  std::unique_ptr<Instance> load(const Workload& workload, const LoadOptions& how,
                                 double timeout) override {
    Candidate candidate{.providers = how.session.providers,
                        .rewrites = how.session.recipe.value_or(Recipe()).rewrites,
                        .settings = overridden({}, how.session.overrides)};
    for (const auto& [role, own] : how.modules) candidate.module_providers[role] = own.providers;
    if (!how.session.plan_file.empty()) candidate = candidate_of(Plan::load(how.session.plan_file));
    spend(load_seconds(candidate), timeout);
    return std::make_unique<Process>(*this, candidate, workload);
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

  /// The time for a typical item, in units of `item_seconds`, while all streams are busy. Plain
  /// ONNX Runtime has 0 threads.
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
  double item_seconds = kItemSeconds;
  double noise = 0.02;  ///< The standard deviation of the logarithm of a round's time.
  double bias = 0;      ///< The same for a process, which keeps it for as long as it lives.
  double busy = 0;      ///< The share of the time in which a neighbour halves the speed.
  double cancel_at = INFINITY;
  std::mt19937 random;

  std::vector<std::string> log;
  std::size_t loads = 0;
  std::size_t most_loaded = 0;
  std::size_t most_on_device = 0;

 private:
  class Process final : public Instance {
   public:
    Process(SimulatedMachine& machine, Candidate candidate, const Workload& work)
        : machine_(machine),
          candidate_(std::move(candidate)),
          rows_(work.rows),
          callers_(work.callers),
          bias_(machine.draw(machine.bias)) {
      configuration.settings = candidate_.settings;
      ++machine_.loads;
      machine_.most_loaded = std::max(machine_.most_loaded, ++machine_.loaded_);
      machine_.on_device_ += on_device_ ? 1 : 0;
      machine_.most_on_device = std::max(machine_.most_on_device, machine_.on_device_);
    }
    Process(const Process&) = delete;
    Process& operator=(const Process&) = delete;
    ~Process() override {
      --machine_.loaded_;
      machine_.on_device_ -= on_device_ ? 1 : 0;
    }

    Replies answer(std::span<const Item> items, Calls calls, double timeout) override {
      Replies replies;
      for (const Item& item : items) {
        const auto* call = std::get_if<Tensors>(&item);
        const auto rows = static_cast<double>(call != nullptr ? (*call)[0].tensor.shape()[0] : 1);
        replies.seconds.push_back(machine_.item_seconds * rows);
      }
      machine_.spend(std::reduce(replies.seconds.begin(), replies.seconds.end()), timeout);
      double of_layers = 0;
      for (const auto& [name, each] : layers_of(candidate_)) of_layers += each;
      const bool alone = calls == Calls::one_by_one || candidate_.settings.batch == 1;
      const double drift = alone ? std::acos(machine_.invariance(candidate_)) : 0;
      for (const Item& item : items) {
        const double angle = std::acos(1 - machine_.loss(candidate_, item, of_layers)) + drift;
        replies.answers.push_back(angle == 0 ? right_ : vector_at(angle));
      }
      return replies;
    }

    Round time(const Load& load, double timeout) override {
      const double work = rows_.empty() ? cost_of_texts(load) : cost_of_rows(load);
      const double seconds =
          machine_.disturbed(machine_.item_seconds * work * bias_ * machine_.draw(machine_.noise));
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
    [[nodiscard]] double cost_of_texts(const Load& load) const {
      const std::vector<double>& sizes = machine_.text_sizes();
      double work = 0;
      for (std::size_t i = 0; i < load.items; ++i) work += sizes[(load.first + i) % sizes.size()];
      return work * machine_.cost(candidate_);
    }

    /// A call is cut into batches, which the streams run in waves. A stream without one is idle.
    [[nodiscard]] double cost_of_rows(const Load& load) const {
      const auto rows =
          static_cast<double>(load.most_rows > 0 ? std::min(load.most_rows, rows_[0]) : rows_[0]);
      Candidate ran = candidate_;
      const double streams = ran.settings.streams;
      const bool whole = ran.settings.batch == 0;
      const double size =
          whole ? rows : std::min<double>(ran.settings.batch, std::ceil(rows / streams));
      ran.settings.batch = static_cast<int>(size);
      const auto calls = static_cast<double>(load.items);
      const double waves =
          whole ? std::ceil(calls / callers_) : calls * std::ceil(rows / size / streams);
      return waves * size * streams * machine_.cost(ran);
    }

    SimulatedMachine& machine_;
    Candidate candidate_;
    std::vector<std::size_t> rows_;
    int callers_;
    double bias_;
    bool on_device_ = candidate_.uses_accelerator();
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

  /// Of each timed text, over their mean.
  const std::vector<double>& text_sizes() {
    if (!sizes_.empty()) return sizes_;
    const std::vector<std::size_t> lengths = lengths_of(*inputs.timed.task, inputs.timed.items);
    const double mean =
        std::reduce(lengths.begin(), lengths.end(), 0.0) / static_cast<double>(lengths.size());
    for (const std::size_t length : lengths) sizes_.push_back(static_cast<double>(length) / mean);
    return sizes_;
  }

  double draw(double deviation) { return std::exp(deviation * std::normal_distribution()(random)); }

  /// The time that so many seconds of work take from now. A burst lasts a second on average.
  double disturbed(double work) {
    if (busy == 0) return work;
    double at = now_;
    while (work > 1e-12) {
      while (next_change_ <= at) {
        in_burst_ = !in_burst_;
        next_change_ += std::exponential_distribution(in_burst_ ? 1 : busy / (1 - busy))(random);
      }
      const double speed = in_burst_ ? 0.5 : 1;
      const double seconds = std::min(work / speed, next_change_ - at);
      work -= seconds * speed;
      at += seconds;
    }
    return at - now_;
  }

  void spend(double seconds, double timeout) {
    now_ += std::min(seconds, timeout);
    if (now_ >= cancel_at) throw Error(ErrorCode::cancelled, "cancelled");
    if (seconds > timeout) throw Error(ErrorCode::timeout, "no answer", "no answer");
  }

  Scratch store_;
  double now_ = 0;
  std::size_t loaded_ = 0;
  std::size_t on_device_ = 0;
  std::vector<double> sizes_;
  bool in_burst_ = true;
  double next_change_ = 0;
};

inline std::string joined(const std::vector<std::string>& sentences) {
  return fmt::to_string(fmt::join(sentences, " "));
}

/// The first trial whose name holds `part`.
inline Trial trial_named(const std::vector<Trial>& trials, const std::string& part) {
  const auto found = std::ranges::find_if(
      trials, [&](const Trial& trial) { return trial.name.find(part) != std::string::npos; });
  return found == trials.end() ? Trial{} : *found;
}

}  // namespace ortune::test
