#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/base64.h"
#include "graph/precision/channel_groups.h"
#include "graph/precision/convolution.h"
#include "graph/precision/integer_nodes.h"
#include "graph/precision/precision.h"

namespace ortune {
namespace {

/// An activation's scale and zero point.
struct Grid {
  float scale = 1;
  std::string scale_name;
  std::string zero_name;
};

class Quantizer {
 public:
  Quantizer(Editor& editor, const Json& parameters)
      : editor_(editor),
        parameters_(parameters),
        symmetric_(parameters.at("symmetric")),
        weight_bits_(parameters.at("weight_bits")),
        domain_(editor.document().opset() < kPerChannelOpset ? kMicrosoft : "") {
    if (weight_bits_ != 7 && weight_bits_ != 8) reject_json("`weight_bits` is neither 7 nor 8");
  }

  void run(const std::vector<IntegerNode>& nodes) {
    for (const IntegerNode& each : nodes) integers_.insert(each.node);
    for (const IntegerNode& each : nodes) {
      if (each.node->is("Conv")) round_layer(*each.node);
      if (symmetric_) {
        share_rounded_inputs(each);
        continue;
      }
      for (std::size_t i = 0; i < each.inputs.size(); ++i) {
        editor_.set_input(*each.node, i, rounded(each.inputs[i]));
      }
      // MaxPool keeps its input's scale, which lets ONNX Runtime run it on the integers.
      if (each.node->is("MaxPool")) grids_[each.result()] = grid_of(each.inputs[0]);
      round_result(each);
    }
  }

 private:
  const Grid& grid_of(const std::string& value) {
    if (const auto known = grids_.find(value); known != grids_.end()) return known->second;
    const auto [low, high] = parameters_.at("ranges").at(value).get<std::pair<double, double>>();
    const auto scale =
        static_cast<float>(symmetric_ ? std::max(-low, high) / 127 : (high - low) / 255);
    if (low > 0 || high < 0 || !std::isnormal(scale)) reject_json("a range is not valid");
    const Tensor zero = symmetric_ ? scalar_of<std::int8_t>(0)
                                   : scalar_of(static_cast<std::uint8_t>(std::lrint(-low / scale)));
    return grids_[value] = {scale, editor_.add_constant(value + "/scale", scalar_of(scale)),
                            editor_.add_constant(value + "/zero", zero)};
  }

  [[nodiscard]] Node linear(const char* op, const std::string& value, const Grid& grid) const {
    return {.op = op, .domain = domain_, .inputs = {value, grid.scale_name, grid.zero_name}};
  }

  /// A float value as integer nodes see it. Its other users keep the exact one.
  const std::string& rounded(const std::string& value) {
    if (const auto known = rounded_.find(value); known != rounded_.end()) return known->second;
    const Grid& grid = grid_of(value);
    const std::string codes = editor_.add(value + "/int8", linear("QuantizeLinear", value, grid));
    return rounded_[value] =
               editor_.add(value + "/rounded", linear("DequantizeLinear", codes, grid));
  }

  /// TensorRT wants only inputs rounded, and fuses a residual sum whose shortcut is.
  void share_rounded_inputs(const IntegerNode& each) {
    for (std::size_t i = 0; i < each.inputs.size(); ++i) {
      if (each.node->is("Conv") || (each.node->is("Add") && rounded_.contains(each.inputs[i]))) {
        editor_.set_input(*each.node, i, rounded(each.inputs[i]));
      }
    }
  }

  void round_result(const IntegerNode& each) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): the node is about to change.
    const std::string value = each.result();
    const Grid& grid = grid_of(value);
    if (each.activation != nullptr) editor_.remove(*each.activation);
    Node changed = *each.node;
    changed.outputs = {editor_.unique_name(value + "/exact")};
    editor_.replace(*each.node, std::move(changed));
    const std::string codes =
        editor_.add(value + "/int8", linear("QuantizeLinear", each.node->output(), grid));
    Node back = linear("DequantizeLinear", codes, grid);
    back.outputs = {rounded_[value] = value};
    editor_.add(std::move(back));
    shield_float_layers(value, codes, grid);
  }

  /// ONNX Runtime quantises, crudely, the weights of a layer that stands right between a
  /// DequantizeLinear and a QuantizeLinear. Applying the scale in a node of its own prevents that.
  void shield_float_layers(const std::string& value, const std::string& codes, const Grid& grid) {
    std::string shielded;
    for (Node* user : editor_.consumers(value)) {
      if (integers_.contains(user) || !user->is_any({"Conv", "ConvTranspose", "Gemm"})) continue;
      if (shielded.empty()) {
        const Grid unit{1, editor_.add_constant(value + "/one", scalar_of(1.F)), grid.zero_name};
        const std::string steps =
            editor_.add(value + "/steps", linear("DequantizeLinear", codes, unit));
        shielded =
            editor_.add(value + "/scaled", {.op = "Mul", .inputs = {steps, grid.scale_name}});
      }
      if (user->input() == value) editor_.set_input(*user, 0, shielded);
    }
  }

  template <class T>
  std::string add_per_channel(const std::string& hint, const std::vector<T>& codes, Shape shape,
                              const std::vector<float>& scales) {
    return editor_.add(
        hint, {.op = "DequantizeLinear",
               .domain = domain_,
               .inputs = {editor_.add_constant(hint + "/codes", tensor_of(codes, std::move(shape))),
                          editor_.add_constant(hint + "/scales", tensor_of(scales)),
                          editor_.add_constant(hint + "/zeros",
                                               tensor_of(std::vector<T>(scales.size())))},
               .attributes = {{"axis", std::int64_t{0}}}});
  }

  void round_layer(Node& node) {
    const std::string name = node.output();
    const std::optional<Convolution> layer = Convolution::of(editor_, node);
    if (!layer) reject_json("`" + name + "` is not a convolution with constant weights");
    const Json& entry = parameters_.at("layers").at(name);
    const InputProfile input{
        unpack_floats(entry.at("means").get<std::string>(), layer->input_channels()),
        std::clamp(entry.at("correlation").get<double>(), 0.0, 1.0)};
    const float input_scale = grid_of(node.input()).scale;
    RoundedConvolution result = round_weights(*layer, input, input_scale, weight_bits_);
    editor_.set_input(
        node, node.position("weights"),
        add_per_channel(name + "/kernel", result.weights, layer->weights.shape(), result.scales));
    if (symmetric_) {
      editor_.set_input(node, node.position("bias"),
                        editor_.add_constant(name + "/offset", tensor_of(result.bias)));
      return;
    }
    std::vector<std::int32_t> bias(layer->filters);
    for (std::size_t i = 0; i < bias.size(); ++i) {
      result.scales[i] *= input_scale;
      bias[i] = static_cast<std::int32_t>(std::lrint(result.bias[i] / result.scales[i]));
    }
    editor_.set_input(node, node.position("bias"),
                      add_per_channel(name + "/offset", bias, {std::ssize(bias)}, result.scales));
  }

  Editor& editor_;
  const Json& parameters_;
  bool symmetric_;
  int weight_bits_;
  std::string domain_;
  std::set<const Node*> integers_;
  std::map<std::string, Grid> grids_;
  std::map<std::string, std::string> rounded_;
};

}  // namespace

void static_int8(Document& document, const Json& parameters) {
  const Json& layers = parameters.at("layers");
  if (!layers.is_object()) reject_json("`layers` is not an object");
  if (layers.empty()) return;
  edit_main(document, [&](Editor& editor) {
    for (const ChannelGroup& group : find_channel_groups(editor)) {
      const Json& packed = member(parameters.at("equalization"), group.values[0]);
      if (packed.is_null()) continue;
      const std::vector<float> scales = unpack_floats(packed.get<std::string>(), group.channels);
      if (std::ranges::min(scales) <= 0) reject_json("a scale is not positive");
      equalize(editor, group, scales);
    }
    editor.tidy();
    const std::vector<IntegerNode> nodes = find_integer_nodes(
        editor, [&](const Node& node) { return layers.contains(node.output()); });
    const auto is_layer = [](const IntegerNode& each) { return each.node->is("Conv"); };
    if (std::ranges::count_if(nodes, is_layer) != std::ssize(layers)) {
      reject_json("it names a layer that the graph does not have");
    }
    Quantizer(editor, parameters).run(nodes);
  });
}

}  // namespace ortune
