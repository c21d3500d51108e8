#include "tasks/transcribe/frames/step_graphs.h"

#include <algorithm>

#include "base/named.h"
#include "engine/rewritten.h"
#include "graph/parts.h"
#include "pipeline/rows.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

/// The nodes on one side of a joiner.
struct JoinerSide {
  std::unique_ptr<Engine> engine;
  ValueInfo result;
};

/// Cuts a graph that takes frames where they meet its other inputs.
class JoinerCutter {
 public:
  JoinerCutter(const RoleLoader& loader, const Model& graph, const TransducerSpec& spec)
      : loader_(loader), graph_(graph), spec_(spec) {}

  /// Returns false if it has to stay whole. `states` are further outputs of the decoder's side.
  bool cut(const std::vector<std::string>& states) try {
    // Another provider would compile each part, and might need the shapes at the cuts.
    if (!is_cpu_only(parse_providers(loader_.providers)) || !takes_rows(graph_.info())) {
      return false;
    }
    document_ = read_document(graph_);
    const std::vector<std::string> names = names_of(graph_.info().inputs);
    std::set<std::string> others(names.begin(), names.end());
    others.erase(kEncoded);
    frames = side({kEncoded}, {});
    said = side(others, states);
    if (!frames.engine || !said.engine) return false;
    rest = load({frames.result, said.result}, {graph_.info().outputs[0].name});
    if (rest->model().info().inputs.size() != 2) return false;
    loader_.context.log(LogLevel::debug, "the joiner's projections are cut off, and run once");
    return true;
  } catch (const Error& error) {  // It may take other shapes than it declares.
    if (error.code() == ErrorCode::cancelled) throw;
    loader_.context.log(LogLevel::debug, std::string("the joiner stays whole: ") + error.what());
    return false;
  }

  JoinerSide frames;
  JoinerSide said;
  std::unique_ptr<Engine> rest;

 private:
  [[nodiscard]] std::unique_ptr<Engine> load(const std::vector<ValueInfo>& starts,
                                             const std::vector<std::string>& outputs) const {
    return loader_.load_part(model_of(graph_part(document_, starts, outputs), graph_));
  }

  /// No engine unless it ends in one value, which has a row for each utterance.
  [[nodiscard]] JoinerSide side(const std::set<std::string>& inputs,
                                std::vector<std::string> outputs) const {
    constexpr std::int64_t kRows = 3;
    const auto border = border_of(document_, inputs, graph_.info().outputs[0].name);
    if (border.size() != 1 || std::ranges::count(outputs, *border.begin()) > 0) return {};
    outputs.insert(outputs.begin(), *border.begin());
    auto engine = load({}, outputs);
    const std::vector<ValueInfo>& taken = engine->model().info().inputs;
    Tensors sample = spec_.sample(graph_, kRows);
    std::erase_if(sample,
                  [&](const auto& each) { return find_named(taken, each.name) == nullptr; });
    if (!std::ranges::all_of(taken, [&](const auto& each) { return inputs.contains(each.name); })) {
      return {};
    }
    const Tensor result = engine->run(sample, {})[0].tensor;
    if (result.shape().empty() || result.shape()[0] != kRows || !is_floating(result.type())) {
      return {};
    }
    return {std::move(engine), {.name = outputs[0], .type = result.type()}};
  }

  const RoleLoader& loader_;
  const Model& graph_;
  const TransducerSpec& spec_;
  Document document_;
};

/// NeMo's exporter declares a batch of one for the second state, though it is fed like the first.
Model with_free_states(const Model& graph, const TransducerSpec& spec) {
  const auto is_fixed = [&](const std::string& state) {
    return has_fixed_batch(*find_named(graph.info().inputs, state));
  };
  if (is_fixed(spec.states[0]) || std::ranges::none_of(spec.states, is_fixed)) return graph;
  Document document = read_document(graph);
  document.graph.values.clear();
  for (Declaration& output : document.graph.outputs) output.shape.reset();
  for (Declaration& input : document.graph.inputs) {
    if (input.shape && std::ranges::count(spec.states, input.name) > 0 && is_fixed(input.name)) {
      (*input.shape)[1] = {};
    }
  }
  return model_of(document, graph);
}

std::unique_ptr<Engine> load_for_device(const RoleLoader& loader, const Model& graph,
                                        const TransducerSpec& spec) {
  Document document = read_document(graph);
  keep_on_device(document, spec);
  return loader.load_part(model_of(document, graph));
}

std::unique_ptr<DeviceRows> rows_of_frames(const RoleLoader& loader, const ValueInfo& frames) {
  return std::make_unique<DeviceRows>(
      loader, std::initializer_list<DeviceRows::Use>{{DeviceRows::Move::transpose, frames.type},
                                                     {DeviceRows::Move::join, frames.type}});
}

}  // namespace

Tensor JoinerInput::from(const Tensor& rows) const {
  if (!projection) return converted(rows, input.type);
  const ValueInfo& own = projection->model().info().inputs[0];
  return projection->run({{own.name, converted(rows, own.type)}}, {})[0].tensor;
}

void StepGraphs::load_decoder(const RoleLoader& loader, const Model& module,
                              const TransducerSpec& spec) {
  *this = {};
  if (loader.can_keep_values()) {
    decoder = load_for_device(loader, with_free_states(loader.graph_of(module), spec), spec);
    reload_decoder_ = [this, loader, module, &spec] { load_host_decoder(loader, module, spec); };
    if (decoder->keeps_values()) {
      if (const ValueInfo* frames = find_named(decoder->model().info().inputs, kEncoded)) {
        frame.input = *frames;
        device_rows = rows_of_frames(loader, *frames);
      }
      return;
    }
  }
  load_host_decoder(loader, module, spec);
}

void StepGraphs::load_host_decoder(const RoleLoader& loader, const Model& module,
                                   const TransducerSpec& spec) {
  reload_decoder_ = nullptr;
  const auto freed = [&](const Model& graph) { return with_free_states(graph, spec); };
  if (const ValueInfo* frames = find_named(module.info().inputs, kEncoded)) {
    const Model graph = freed(loader.graph_of(module));
    if (JoinerCutter cutter(loader, graph, spec); cutter.cut(spec.next_states)) {
      decoder = std::move(cutter.said.engine);
      joiner = std::move(cutter.rest);
      frame = {cutter.frames.result, std::move(cutter.frames.engine)};
      predicted = {cutter.said.result};
      return;
    }
    frame.input = *frames;
  }
  decoder = loader.load(module, freed);
}

void StepGraphs::load_joiner(const RoleLoader& loader, const Model& module,
                             const TransducerSpec& spec) {
  const Model graph = loader.graph_of(module);
  frame = {*find_named(module.info().inputs, kEncoded)};
  predicted = {*find_named(module.info().inputs, kPredicted)};
  if (reload_decoder_ && loader.can_keep_values() &&
      predicted.input.type == decoder->model().info().outputs[0].type) {
    joiner = load_for_device(loader, graph, spec);
    if (joiner->shares_device_with(*decoder)) {
      frame.input = *find_named(joiner->model().info().inputs, kEncoded);
      device_rows = rows_of_frames(loader, frame.input);
      return;
    }
  }
  if (const auto reload = reload_decoder_) reload();
  if (JoinerCutter cutter(loader, graph, spec); cutter.cut({})) {
    joiner = std::move(cutter.rest);
    frame = {cutter.frames.result, std::move(cutter.frames.engine)};
    predicted = {cutter.said.result, std::move(cutter.said.engine)};
    return;
  }
  joiner = loader.load(module);
}

}  // namespace ortune
