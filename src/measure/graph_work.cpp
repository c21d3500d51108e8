#include "measure/graph_work.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/clock.h"
#include "base/files.h"
#include "base/named.h"
#include "base/version_number.h"
#include "engine/engine.h"
#include "engine/recipe_check.h"
#include "engine/rewritten.h"
#include "graph/observe.h"
#include "graph/precision/int8.h"
#include "graph/rewrites.h"
#include "hardware/int8.h"
#include "hardware/machine.h"
#include "kernels/select.h"
#include "plan/recipe.h"
#include "tasks/distance.h"

namespace ortune {
namespace {

EngineOptions engine_options(const GraphRun& run) {
  const Ranges ranges = Ranges::resolve(run.model.info(), run.ranges);
  return {run.candidate.settings, parse_providers(run.candidate.providers), ranges, run.cache};
}

/// The graph with the candidate's rewrites, all but the last one.
Document before_last_rewrite(const Context& context, const Runtime& runtime, const GraphRun& run) {
  std::vector<Rewrite> rewrites = of_main_graph(run.candidate.rewrites);
  rewrites.pop_back();
  return document_of(context, runtime, run.model, rewrites);
}

std::unique_ptr<Engine> load_on_cpu(const Context& context, const Runtime& runtime,
                                    const Document& document) {
  const EngineOptions options{.settings = {.threads = probe_machine().cores, .spinning = false},
                              .providers = Providers(1)};
  return std::make_unique<Engine>(context, runtime, model_of(document), options);
}

double squared_error(const Tensors& reference, const Tensors& actual) {
  double sum = 0;
  for (std::size_t k = 0; k < reference.size(); ++k) {
    const Tensor& expected = reference[k].tensor;
    if (!is_floating(expected.type())) continue;
    // A single score has no magnitude that its error could be relative to.
    sum += std::pow(expected.size() == 1
                        ? expected.to_doubles()[0] - actual[k].tensor.to_doubles().at(0)
                        : distance(expected, actual[k].tensor).relative_error,
                    2);
  }
  return sum;
}

/// Copies the debug log, since it holds the reasons for a placement.
Context listening(const Context& context, std::string& log) {
  ContextOptions options = context.options();
  options.log = [context, &log](LogLevel level, std::string_view text) {
    if (level == LogLevel::debug) (log += text) += '\n';
    context.log(level, text);
  };
  return Context(options);
}

CallProfile median_call(Engine& engine, const Tensors& inputs) {
  const auto call = [&](std::size_t /*first*/, std::size_t count) {
    std::ignore = engine.run(inputs, {});
    return count;
  };
  call(0, 1);  // It allocates and compiles, so its profile is dropped.
  LoadGenerator(1).run(call, 1, {.items = 9, .seconds = 2});
  std::vector<CallProfile> calls = engine.end_profile();
  if (calls.empty()) {
    throw Error(ErrorCode::runtime, "ONNX Runtime's profile has no whole call",
                "a call has more events than the profiler keeps", "pass smaller inputs");
  }
  if (calls.size() > 1) calls.erase(calls.begin());
  std::ranges::sort(calls, {}, &CallProfile::seconds);
  return calls[(calls.size() - 1) / 2];
}

}  // namespace

Calibrated calibrate_here(const Context& context, const GraphRun& run) {
  const Runtime runtime = Runtime::open(context, run.candidate.library);
  const auto observe = [&](const Document& document, const std::vector<std::string>& values,
                           const std::function<void(const Tensors&)>& visit) {
    std::vector<std::string> computed;
    for (const std::string& name : values) {
      if (find_named(run.feeds[0], name) == nullptr && std::ranges::count(computed, name) == 0) {
        computed.push_back(name);
      }
    }
    const auto engine =
        computed.empty() ? nullptr : load_on_cpu(context, runtime, exposing(document, computed));
    for (const Tensors& feed : run.feeds) {
      Tensors all = engine ? engine->run(feed, {}) : Tensors();
      all.insert(all.end(), feed.begin(), feed.end());
      Tensors wanted(values.size());
      std::ranges::transform(values, wanted.begin(),
                             [&](const std::string& name) { return *find_named(all, name); });
      visit(wanted);
    }
  };

  const ProviderChoice provider = run.candidate.provider();
  const bool narrow = !provider.is_accelerator() &&
                      (saturates_int8(probe_machine()) || kernels::chosen_kernels().saturates);
  const RewriteSpec& rewrite = find_rewrite(run.candidate.rewrites.back().name);
  if (rewrite.calibrate == nullptr) {
    throw Error(ErrorCode::internal, "a rewrite cannot be calibrated",
                "`" + std::string(rewrite.name) + "` has no calibrator", "please report this");
  }
  const Calibration result = rewrite.calibrate(
      before_last_rewrite(context, runtime, run), observe,
      {.weight_bits = narrow ? 7 : 8, .symmetric = provider.spec->symmetric_int8});
  return {dump_json(result.parameters), result.errors};
}

LayerErrors measure_layers_here(const Context& context, const GraphRun& run, double seconds) {
  const Stopwatch watch;
  const Runtime runtime = Runtime::open(context, run.candidate.library);
  Document document = before_last_rewrite(context, runtime, run);
  const std::vector<std::string> layers =
      add_int8_switches(document, parse_json(run.candidate.rewrites.back().parameters));
  const auto engine = load_on_cpu(context, runtime, document);

  LayerErrors errors;
  for (Tensors feed : run.feeds) {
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

std::string find_non_finite_here(const Context& context, const GraphRun& run) {
  const Runtime runtime = Runtime::open(context, run.candidate.library);
  const Document document =
      document_of(context, runtime, run.model, of_main_graph(run.candidate.rewrites));
  const auto is_finite = [](const NamedTensor& each) {
    return distance(each.tensor, each.tensor).finite;
  };
  // A healthy graph has Inf inside it too, in its attention masks.
  if (std::ranges::all_of(load_on_cpu(context, runtime, document)->run(run.feeds.at(0), {}),
                          is_finite)) {
    return {};
  }
  return find_non_finite(document, run.feeds[0], evaluator_on(context, runtime));
}

std::string make_samples_here(const Context& context, const GraphRun& run) {
  return make_samples(context, Runtime::open(context, run.candidate.library), run.model,
                      {run.candidate.rewrites}, engine_options(run), run.feeds.at(0));
}

std::vector<FusionReport> report_fusion_here(const Context& context, const GraphRun& run) {
  return fusion_reports(context, Runtime::open(context, run.candidate.library), run.model,
                        run.candidate.rewrites, run.promises);
}

Observation profile_here(const Context& context, const GraphRun& run) {
  const Runtime runtime = Runtime::open(context, run.candidate.library);
  EngineOptions options = engine_options(run);
  options.profile = true;

  const ScratchFolder scratch;
  const fs::path printed = scratch.path() / "printed";
  for (ProviderChoice& provider : options.providers) {
    // A replayed graph has no nodes to profile.
    for (const OptionSpec& option : provider.spec->options) {
      if (option.role == Role::graph_capture) provider.options.erase(std::string(option.key));
    }
    if (provider.spec != &kCoreMl || is_older(runtime.version(), "1.21")) continue;
    // CoreML prints its compute plan, and does not log it.
    if (std::freopen(printed.string().c_str(), "w", stderr) != nullptr) {
      provider.options.try_emplace("ProfileComputePlan", "true");
    }
  }

  Observation seen;
  {
    const auto rewrites = with_promises(run.candidate.rewrites, run.promises);
    Engine engine(listening(context, seen.log), runtime,
                  rewritten(context, runtime, run.model, rewrites, run.cache), options);
    seen.call = median_call(engine, run.feeds.at(0));
    seen.assigned = engine.assigned_nodes();
  }
  std::fflush(stderr);
  if (is_file(printed)) seen.log += read_file(printed);
  try {
    seen.fusion = report_fusion_here(context, run);
  } catch (const Error& error) {  // A graph that cannot be rewritten still has a profile.
    context.log(LogLevel::debug, error.what());
  }
  return seen;
}

}  // namespace ortune
