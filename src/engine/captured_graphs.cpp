#include "engine/captured_graphs.h"

#include <fmt/format.h>

#include <algorithm>
#include <atomic>

#include "base/named.h"
#include "base/strings.h"
#include "engine/device_turn.h"
#include "engine/signature.h"
#include "models/model_files.h"

namespace ortune {
namespace {

/// A captured graph cannot be released, so any further shapes run without capture.
constexpr std::size_t kMostGraphs = 32;

/// Unlike a thread's id, it is never reused.
std::uint64_t thread_number() {
  static std::atomic<std::uint64_t> last = 0;
  thread_local const std::uint64_t kOwn = ++last;
  return kOwn;
}

}  // namespace

const ProviderChoice* capturing_provider(const Providers& providers) {
  const auto found = std::ranges::find(
      providers, "true", [](const auto& each) { return each.value_of(Role::graph_capture); });
  return found == providers.end() ? nullptr : &*found;
}

void reject_capture(const ProviderChoice& provider, const Model& model, std::string cause,
                    std::string hint) {
  throw ProviderError(provider,
                      fmt::format("the provider `{}` cannot capture `{}` as a graph",
                                  provider.spec->name, model.name()),
                      std::move(cause), std::move(hint));
}

void check_capture(const Model& model, const EngineOptions& options) {
  const ProviderChoice* provider = capturing_provider(options.providers);
  if (provider == nullptr) return;
  if (ModelAccess::traits(model).control_flow) {
    reject_capture(*provider, model, "it has an If, a Loop or a Scan");
  }
  if (!has_only_numeric_tensors(model.info())) {
    reject_capture(*provider, model,
                   "not all of its inputs and outputs are plain tensors of numbers");
  }
  const Ranges& ranges = options.ranges;
  if (!provider->spec->numbered_graphs && (!ranges.open.empty() || ranges.min != ranges.max)) {
    reject_capture(*provider, model,
                   fmt::format("it can capture only one set of shapes, and {} can change",
                               ranges.open.empty() ? "the shapes" : quoted_list(ranges.open)),
                   "fix them with `--dim NAME=SIZE` or `--shapes`");
  }
}

// A replay computes all outputs, whichever of them a call wants.
CapturedGraphs::CapturedGraphs(const DeviceSession& session, const GraphInfo& graph)
    : session_(session), outputs_(names_of(graph.outputs)) {
  if (session.read_on_cpu.empty()) return;
  throw Error(ErrorCode::unsupported, {},
              fmt::format("the input `{}` is read on the CPU, so a replay would not see it change",
                          *session.read_on_cpu.begin()));
}

CapturedGraphs::Captured& CapturedGraphs::add(std::string shapes, const Tensors& inputs) {
  Captured graph{std::move(shapes), session_.run_options(++last_number_), DeviceBinding(session_)};
  for (const auto& [name, tensor] : inputs) {
    graph.inputs.push_back(session_.memory.allocate(tensor));
  }
  for (const std::string& name : outputs_) graph.binding.bind_output(name, true);
  return graphs_.emplace_back(std::move(graph));
}

bool CapturedGraphs::replay(Tensors inputs, Tensors& outputs) {
  std::ranges::sort(inputs, {}, &NamedTensor::name);
  std::string shapes;
  for (const auto& [name, tensor] : inputs) shapes += name + to_string(tensor.shape());
  const auto known = std::ranges::find(graphs_, shapes, &Captured::shapes);
  const bool is_new = known == graphs_.end();
  const ProviderSpec& provider = session_.provider;
  // A provider with one graph first warms up for a few calls.
  const std::size_t capturing_calls = provider.numbered_graphs ? 1 : 4;
  const bool captures = is_new || known->calls[thread_number()] < capturing_calls;
  if (provider.numbered_graphs) {
    if (is_new && graphs_.size() == kMostGraphs) return false;
    if (captures && DeviceTurn::is_loading(provider)) return false;
  } else if (is_new && !graphs_.empty()) {
    throw Error(ErrorCode::invalid_input, {}, "the graph was captured for other shapes");
  }

  const DeviceTurn turn(&provider, captures ? DeviceTurn::Use::capture : DeviceTurn::Use::call);
  Captured& graph = is_new ? add(std::move(shapes), inputs) : *known;
  std::vector<DeviceMemory::Pair> pairs;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    pairs.push_back({inputs[i].tensor, graph.inputs[i].get()});
    graph.binding.bind_input(inputs[i].name, graph.inputs[i].get());
  }
  session_.memory.upload(pairs);
  const std::vector<ort::Value> values = graph.binding.run(graph.options.get());
  ++graph.calls[thread_number()];
  pairs.clear();
  for (NamedTensor& output : outputs) {
    const auto index = std::ranges::find(outputs_, output.name) - outputs_.begin();
    pairs.push_back(graph.binding.pair_for(output, values.at(index).get()));
  }
  session_.memory.download(pairs);
  return true;
}

}  // namespace ortune
