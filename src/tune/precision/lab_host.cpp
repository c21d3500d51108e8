#include "tune/precision/lab_host.h"

#include <algorithm>
#include <cmath>

#include "base/channel.h"
#include "base/clock.h"
#include "base/named.h"
#include "engine/engine.h"
#include "engine/recipe_check.h"
#include "engine/rewritten.h"
#include "graph/observe.h"
#include "graph/precision/calibrators.h"
#include "graph/precision/int8.h"
#include "hardware/int8.h"
#include "hardware/machine.h"
#include "plan/recipe.h"
#include "plan/settings_json.h"
#include "tasks/tensors/distance.h"
#include "tune/job.h"

namespace ortune {
namespace {

/// The job's main graph, on the CPU.
class Bench {
 public:
  Bench(const Context& context, const Json& request)
      : job(job_from(request.at("job"))),
        rewrites(of_main_graph(job.target.rewrites)),
        context_(quieter(context)),
        runtime_(Runtime::open(context_, job.target.runtime)),
        feeds_(feeds_of(context_, job)) {}

  /// With the first so many rewrites.
  [[nodiscard]] Document document(std::size_t count) const {
    return document_of(context_, runtime_, job.model,
                       {rewrites.begin(), rewrites.begin() + static_cast<std::ptrdiff_t>(count)});
  }

  [[nodiscard]] std::unique_ptr<Engine> load(const Document& document) const {
    const EngineOptions options{.settings = {.threads = probe_machine().cores, .spinning = false},
                                .providers = Providers(1)};
    return std::make_unique<Engine>(context_, runtime_, model_of(document), options);
  }

  void observe(const Document& document, const std::vector<std::string>& values,
               const std::function<void(const Tensors&)>& visit) const {
    std::vector<std::string> computed;
    for (const std::string& name : values) {
      if (find_named(feeds_[0], name) == nullptr && std::ranges::count(computed, name) == 0) {
        computed.push_back(name);
      }
    }
    const auto engine = computed.empty() ? nullptr : load(exposing(document, computed));
    for (const Tensors& feed : feeds_) {
      Tensors all = engine ? engine->run(feed, {}) : Tensors();
      all.insert(all.end(), feed.begin(), feed.end());
      Tensors wanted(values.size());
      std::ranges::transform(values, wanted.begin(),
                             [&](const std::string& name) { return *find_named(all, name); });
      visit(wanted);
    }
  }

  [[nodiscard]] const std::vector<Tensors>& feeds() const { return feeds_; }
  [[nodiscard]] Evaluator evaluator() const { return evaluator_on(context_, runtime_); }

  Job job;
  std::vector<Rewrite> rewrites;

 private:
  Context context_;
  Runtime runtime_;
  std::vector<Tensors> feeds_;
};

double squared_error(const Tensors& reference, const Tensors& actual) {
  double sum = 0;
  for (std::size_t k = 0; k < reference.size(); ++k) {
    const Tensor& expected = reference[k].tensor;
    if (!is_floating(expected.type())) continue;
    // A single score has no size that its error could be relative to.
    sum += std::pow(expected.size() == 1
                        ? expected.to_doubles()[0] - actual[k].tensor.to_doubles().at(0)
                        : distance(expected, actual[k].tensor).relative_error,
                    2);
  }
  return sum;
}

}  // namespace

Json calibrate_rewrite(const Context& context, const Json& request) {
  const Bench bench(context, request);
  const ProviderChoice provider = parse_providers(bench.job.target.providers)[0];
  const bool narrow = !provider.is_accelerator() && saturates_int8(probe_machine());
  const Calibration result = calibrator_of(bench.rewrites.back().name)(
      bench.document(bench.rewrites.size() - 1),
      [&](const auto& document, const auto& values, const auto& visit) {
        bench.observe(document, values, visit);
      },
      {.weight_bits = narrow ? 7 : 8, .symmetric = provider.spec->symmetric_int8});
  return {{"parameters", result.parameters.dump()}, {"errors", result.errors}};
}

Json measure_layers(const Context& context, const Json& request) {
  constexpr std::size_t kEnoughInputs = 24;
  const Stopwatch watch;
  const double seconds = request.at("seconds");
  const Bench bench(context, request);
  Document document = bench.document(bench.rewrites.size() - 1);
  const std::vector<std::string> layers =
      add_int8_switches(document, parse_json(bench.rewrites.back().parameters));
  const auto engine = bench.load(document);

  std::map<std::string, double> errors;
  for (Tensors feed :
       std::span(bench.feeds()).first(std::min(kEnoughInputs, bench.feeds().size()))) {
    const Tensor switches(DataType::boolean, {std::ssize(layers)});
    feed.push_back({kSwitches, switches});
    const Stopwatch call;
    const Tensors reference = engine->run(feed, {});
    if (watch.seconds() + (call.seconds() * static_cast<double>(layers.size())) > seconds) break;
    for (std::size_t i = 0; i < layers.size(); ++i) {
      switches.mutable_bytes()[i] = std::byte{1};
      errors[layers[i]] += squared_error(reference, engine->run(feed, {}));
      switches.mutable_bytes()[i] = std::byte{0};
    }
  }
  return errors;
}

Json trace_non_finite(const Context& context, const Json& request) {
  const Bench bench(context, request);
  const Document document = bench.document(bench.rewrites.size());
  const auto engine = bench.load(document);
  for (const Tensors& feed : bench.feeds()) {
    if (std::ranges::any_of(engine->run(feed, {}), [](const NamedTensor& output) {
          return !distance(output.tensor, output.tensor).finite;
        })) {
      return find_non_finite(document, feed, bench.evaluator());
    }
  }
  return "";
}

Json sample_recipe(const Context& context, const Json& request) {
  const Job job = job_from(request.at("job"));
  const EngineOptions options{.settings = request.at("settings"),
                              .providers = parse_providers(job.target.providers),
                              .ranges = Ranges::resolve(job.model.info(), job.ranges),
                              .cache = job.cache};
  return make_samples(quieter(context), Runtime::open(context, job.target.runtime), job.model,
                      {job.target.rewrites}, options, job.calls.at(0));
}

}  // namespace ortune
