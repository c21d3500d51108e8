// Carries the channels-last layout from one convolution to the next, through the nodes between.

#include <algorithm>
#include <cmath>

#include "graph/kernels/convolutions.h"
#include "graph/kernels/row_masks.h"
#include "graph/kernels/views.h"
#include "graph/ops/operator.h"
#include "graph/windows.h"

namespace ortune {
namespace {

/// Whether a Resize or an Upsample repeats each pixel, when its factors are whole.
bool repeats_pixels(const Node& node, std::int64_t opset) {
  if (node.text("mode", "nearest") != "nearest" || node.attributes.contains("axes") ||
      node.text("keep_aspect_ratio_policy", "stretch") != "stretch") {
    return false;
  }
  constexpr std::int64_t kHasModes = 11;
  if (opset < kHasModes) return true;
  const std::string places = node.text("coordinate_transformation_mode", "half_pixel");
  const std::string rounding = node.text("nearest_mode", "round_prefer_floor");
  return places == "asymmetric" ? rounding == "floor"
                                : places == "half_pixel" && rounding.starts_with("round");
}

class ChannelsLast {
 public:
  ChannelsLast(Editor& editor, std::size_t panel, const Json& int8)
      : editor_(editor),
        match_(editor, Premise::nothing_empty),
        convolutions_(maps_, panel, int8) {}

  FusionReport run() {
    FusionReport report{.pattern = "convolution"};
    for (Node* node : editor_.nodes()) {
      // An earlier node's tail may have computed it. What is made for a node inside a tail is never
      // used, since the tail's result keeps its first twin.
      if (node->outputs.empty() || maps_.find(node->output()) != nullptr) continue;
      convolutions_.take(*node).add_to(report, node->output());
      const auto is_computed = [&](const std::string& each) {
        return maps_.computed(each) != nullptr;
      };
      if (maps_.find(node->output()) == nullptr && std::ranges::any_of(node->inputs, is_computed)) {
        follow(*node);
      }
    }
    maps_.finish();
    return report;
  }

  [[nodiscard]] std::size_t quantised() const { return convolutions_.quantised(); }

 private:
  void follow(Node& node) {
    if (node.is("Concat")) {
      take_concat(node);
    } else if (node.is("BatchNormalization")) {
      take_tail(node);
    } else if (ops::of(node).is(ops::kElementwise)) {
      if (!take_gate(node) && !take_tail(node)) take_elementwise(node);
    } else if (const FeatureMap* input = maps_.computed(node.input())) {
      if (node.is_any({"Split", "Slice"})) take_cuts(node, *input);
      if (node.is_any({"Resize", "Upsample"})) take_resize(node, *input);
      if (node.is_any({"MaxPool", "AveragePool"})) take_pool(node, *input);
      if (node.is_any({"GlobalAveragePool", "ReduceMean"})) take_mean(node, *input);
    }
  }

  /// A value's twin. One is made if its rank and its channels are known.
  std::optional<FeatureMap> twin_of(const std::string& value, std::int64_t rank) {
    if (const FeatureMap* known = maps_.find(value)) {
      return known->rank() == rank ? std::optional(*known) : std::nullopt;
    }
    const Fact& fact = match_.facts[value];
    if (!fact.shape || fact.rank() != rank || !(*fact.shape)[1].is_known() ||
        (*fact.shape)[1].factor < 1) {
      return std::nullopt;
    }
    return maps_.enter(value, rank, (*fact.shape)[1].factor);
  }

  void take_concat(const Node& node) {
    const auto first = std::ranges::find_if(
        node.inputs, [&](const std::string& each) { return maps_.computed(each) != nullptr; });
    const std::int64_t rank = maps_.find(*first)->rank();
    if (axis_index(node.integer("axis", 0), rank) != 1) return;
    FeatureMap joined;
    for (const std::string& input : node.inputs) {
      auto twin = twin_of(input, rank);
      if (!twin) return;
      if (joined.pieces.empty()) {
        joined = *twin;
        continue;
      }
      if (joined.pieces.size() + twin->pieces.size() > fused::kMostParts) {
        joined = maps_.plain(joined);
        twin = maps_.plain(*twin);
      }
      // The sizes must be equal. Those of a piece that is not enlarged are likelier to recur.
      if (twin->is_plain()) joined.extent = twin->extent;
      joined.append(*twin);
    }
    maps_.define(node.output(), joined);
  }

  void take_cuts(const Node& node, const FeatureMap& input) {
    std::vector<FeatureMap> twins;
    for (const std::string& output : node.outputs) {
      const auto cut = cut_of(match_, output);
      if (!cut || cut->axis != 1 || cut->step != 1 || cut->count < 1 ||
          cut->start + cut->count > input.channels()) {
        return;
      }
      twins.push_back(input.cut(cut->start, cut->count));
    }
    for (std::size_t i = 0; i < twins.size(); ++i) maps_.define(node.output(i), twins[i]);
  }

  /// The factor by which it enlarges each axis. Empty unless those are constant.
  [[nodiscard]] std::vector<double> factors_of(const Node& resize) const {
    const auto scales =
        editor_.constant(resize.input(resize.inputs.size() == 2 ? 1 : 2), DataType::float32);
    if (scales && scales->size() > 0) return scales->to_doubles();
    const auto& from = match_.facts[resize.input()].shape;
    const auto& to = match_.facts[resize.input(3)].elements;
    std::vector<double> factors;
    for (std::size_t i = 0; from && to && i < std::min(from->size(), to->size()); ++i) {
      if ((*from)[i].symbols != (*to)[i].symbols || (*from)[i].factor < 1) return {};
      factors.push_back(static_cast<double>((*to)[i].factor) /
                        static_cast<double>((*from)[i].factor));
    }
    return factors;
  }

  void take_resize(const Node& node, FeatureMap twin) {
    const std::vector<double> factors = factors_of(node);
    if (!repeats_pixels(node, editor_.document().opset()) || twin.rank() != 4) return;
    for (std::int64_t shift = 1; shift <= fused::kMostShift; ++shift) {
      const std::int64_t factor = std::int64_t{1} << shift;
      if (factors != std::vector{1.0, 1.0, std::exp2(shift), std::exp2(shift)}) continue;
      twin = maps_.plain(twin);
      twin.pieces[0].shift = shift;
      for (Size& size : std::span(twin.extent).subspan(1)) {
        size = match_.facts.symbols().product(size, {factor});
      }
      maps_.define(node.output(), twin);
    }
  }

  void take_pool(const Node& node, const FeatureMap& input) {
    const auto* kernel = node.find<Ints>("kernel_shape");
    if (kernel == nullptr || std::ssize(*kernel) + 2 != input.rank() || node.outputs.size() != 1) {
      return;
    }
    const auto window = window_of(node, *kernel);
    const std::int64_t counts_padding = node.integer("count_include_pad", 0);
    const auto sees_pixels = [](const WindowAxis& axis) {
      return axis.dilation == 1 && std::max(axis.before, axis.after) < axis.kernel;
    };
    if (!window || !sees_pixels(window->y) || !sees_pixels(window->x) ||
        (counts_padding != 0 && node.integer("ceil_mode", 0) != 0)) {
      return;
    }
    const Sizes extent = maps_.extent_after(*window, input.extent);
    if (std::ranges::any_of(extent, [](const Size& size) { return size.factor < 1; })) return;
    const fused::Attributes attributes{
        .maximum = node.is("MaxPool") ? 1 : 0, .count_padding = counts_padding, .window = *window};
    maps_.define(node.output(), maps_.add(fused::kWindowPool, maps_.plain(input), {}, attributes,
                                          node.output(), extent));
  }

  void take_mean(Node& node, const FeatureMap& input) {
    if (node.is("ReduceMean")) {
      std::set<std::optional<std::size_t>> axes;
      for (const std::int64_t axis : list_of(match_.facts, node, "axes").value_or(Ints())) {
        axes.insert(axis_index(axis, input.rank()));
      }
      if (std::ssize(axes) + 2 != input.rank() || *axes.begin() != 2) return;
    }
    Sizes extent(input.extent.size());
    extent[0] = input.extent[0];
    const FeatureMap mean =
        maps_.add(fused::kGlobalPool, maps_.plain(input), {}, {}, node.output(), extent);
    if (node.integer("keepdims", 1) != 0) {
      maps_.define(node.output(), mean);
    } else {
      editor_.replace(node, {.op = "Flatten", .inputs = {maps_.whole(mean)}});
    }
  }

  /// The operand that stands for `value`, if that has a number for each channel of `map`, or for
  /// each picture and channel. Those lie in the same order in both layouts.
  std::string by_picture(const std::string& value, const FeatureMap& map) {
    Sizes wanted(map.rank());
    wanted[1] = {map.channels()};
    const auto& shape = match_.facts[value].shape;
    if (shape != wanted) wanted[0] = map.extent[0];
    if (shape != wanted) return {};
    const FeatureMap* twin = maps_.computed(value);
    return twin == nullptr ? value : maps_.whole(*twin);
  }

  /// The end of squeeze-and-excite: a product with a gate, a sum with a shift, or both.
  bool take_gate(const Node& node) {
    if (!node.is_any({"Mul", "Add"}) || !node.attributes.empty()) return false;
    for (const std::string& value : node.inputs) {
      const FeatureMap* input = maps_.computed(value);
      const std::string& other = other_input(node, value);
      if (input == nullptr || editor_.constant(other)) continue;
      const std::string first = by_picture(other, *input);
      if (first.empty()) continue;
      Operands operands{{node.is("Mul") ? "gain" : "shift", first}};
      std::string result = node.output();
      if (const Node* sum = editor_.sole_consumer(result);
          node.is("Mul") && sum != nullptr && sum->is("Add") && sum->attributes.empty()) {
        operands["shift"] = by_picture(other_input(*sum, result), *input);
        if (!operands["shift"].empty()) result = sum->output();
      }
      Tail tail(maps_, result, input->extent, input->channels());
      combine(*input, std::move(operands), tail.take_epilogue());
      return true;
    }
    return false;
  }

  bool take_tail(const Node& node) {
    for (const std::string& value : node.inputs) {
      const FeatureMap* input = maps_.computed(value);
      if (input == nullptr) continue;
      Tail tail(maps_, value, input->extent, input->channels(), &node);
      // An activation's formula may begin with a product.
      if (!activation_after(match_, value)) tail.take_affine();
      if (tail.take_epilogue().result == value) continue;
      const NodeBuilder make{editor_, tail.result};
      Operands operands;
      if (tail.is_affine) {
        operands = {{"gain", make.constant(tensor_of(tail.gain))},
                    {"shift", make.constant(tensor_of(tail.shift))}};
      }
      combine(*input, std::move(operands), tail);
      return true;
    }
    return false;
  }

  void combine(const FeatureMap& input, Operands operands, const Tail& tail) {
    fused::Attributes attributes;
    tail.describe(operands, attributes);
    maps_.define(tail.result, maps_.add(fused::kCombine, input, std::move(operands), attributes,
                                        tail.result, input.extent));
  }

  /// Any other such node works in either layout, if all of its operands have that one.
  void take_elementwise(const Node& node) {
    const Fact& fact = match_.facts[node.output()];
    if (node.outputs.size() != 1 || fact.type != DataType::float32 || !fact.shape ||
        fact.rank() < 3 || !(*fact.shape)[1].is_known() || node.attributes.contains("broadcast") ||
        (!node.domain.empty() && node.inputs.size() > 1)) {
      return;
    }
    const std::int64_t rank = fact.rank();
    Node twin{.op = node.op, .domain = node.domain, .attributes = node.attributes};
    std::optional<Sizes> extent;
    for (const std::string& input : node.inputs) {
      const auto constant = editor_.constant(input, DataType::float32);
      // A mask has one channel, so its Transpose moves nothing.
      if (const auto& shape = match_.facts[input].shape;
          !constant && shape && std::ssize(*shape) == rank && (*shape)[1].is(1) &&
          match_.facts[input].type == DataType::float32) {
        maps_.enter(input, rank, 1);
      }
      const FeatureMap* map = maps_.find(input);
      Sizes own(rank - 1);
      if (map != nullptr && map->rank() == rank) {
        twin.inputs.push_back(maps_.whole(*map));
        own = map->extent;
      } else if (input.empty() || match_.facts[input].rank() == 0 ||
                 (constant && constant->shape() == Shape{1})) {
        twin.inputs.push_back(input);
      } else if (constant && constant->size() > 0) {
        const Tensor moved = channels_last(*constant, rank);
        twin.inputs.push_back(editor_.add_constant(input + "/last", moved));
        own = sizes_of(std::span(moved.shape()).first(rank - 1));
      } else {
        return;
      }
      extent = extent ? match_.facts.symbols().broadcast_shapes(*extent, own) : own;
    }
    const std::int64_t channels = (*fact.shape)[1].factor;
    const std::string result = editor_.add(node.output() + "/last", std::move(twin));
    maps_.define(node.output(), {{{result, channels, 0, channels}}, extent.value_or(Sizes())});
  }

  Editor& editor_;
  Matcher match_;
  FeatureMaps maps_{match_};
  ConvolutionWriter convolutions_;
};

}  // namespace

FusionReport take_convolutions(Editor& editor, std::size_t panel, const Json& int8) {
  const auto is_convolution = [](const Node* node) { return node->is("Conv"); };
  if (int8.is_null() && std::ranges::none_of(editor.nodes(), is_convolution)) {
    return {.pattern = "convolution"};
  }
  gather_row_masks(editor);
  ChannelsLast pass(editor, panel, int8);
  FusionReport report = pass.run();
  if (pass.quantised() < int8.size()) {
    reject_json("it names a layer that the graph does not have, or that does not fit its input");
  }
  return report;
}

std::vector<FusionReport> use_int8_convolutions(Document& document, const Json& parameters,
                                                const Evaluator& /*evaluate*/) {
  const Json& layers = parameters.at("layers");
  if (!layers.is_object()) reject_json("`layers` is not an object");
  std::vector<FusionReport> reports;
  edit_main(document, [&](Editor& editor) {
    reports.push_back(take_convolutions(editor, parameters.at("panel"), layers));
    reports.back().missed.clear();  // `kernels` tells of those.
  });
  return reports;
}

}  // namespace ortune
