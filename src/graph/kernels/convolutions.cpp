#include "graph/kernels/convolutions.h"

#include <algorithm>

#include "base/winograd.h"
#include "graph/kernels/row_masks.h"
#include "graph/ops/operator.h"
#include "graph/windows.h"

namespace ortune {
namespace {

/// Takes a Pad of zeros before the convolution into its window. Returns what it then reads.
std::string unpadded(const Matcher& match, const Convolution& layer, Window& window) {
  const std::string& input = layer.node->input();
  const Node* pad = match.editor.producer(input, "Pad");
  if (pad == nullptr || pad->text("mode", "constant") != "constant" || window.x.same != 0 ||
      pad->real("value", 0) != 0 || !pad->input(3).empty() ||
      (!pad->input(2).empty() && match.number(pad->input(2)) != 0)) {
    return input;
  }
  const auto* attribute = pad->find<Ints>("pads");
  const Ints pads =
      attribute != nullptr ? *attribute : match.facts[pad->input(1)].numbers().value_or(Ints());
  const std::size_t rank = layer.weights.shape().size();
  const auto is_modest = [](std::int64_t each) { return each >= 0 && each < 1024; };
  if (pads.size() != 2 * rank || !std::ranges::all_of(pads, is_modest) ||
      pads[0] + pads[1] + pads[rank] + pads[rank + 1] != 0) {
    return input;
  }
  for (std::size_t i = 2; i < rank; ++i) {
    WindowAxis& axis = i + 1 == rank ? window.x : window.y;
    axis.before += pads[i];
    axis.after += pads[rank + i];
  }
  return pad->input();
}

}  // namespace

ConvolutionWriter::ConvolutionWriter(FeatureMaps& maps, std::size_t panel, const Json& int8)
    : maps_(maps),
      editor_(maps.match.editor),
      panel_(panel),
      int8_(int8),
      has_int8_(!int8.is_null()) {
  for (Node* node : editor_.nodes()) {
    has_int8_ |= ops::of(*node).is(ops::kQuantised) || node->is(fused::kLinear.name, kKernelDomain);
    const auto layer = Convolution::of(editor_, *node);
    if (layer && layer->suits_winograd()) winograd_weights_ += layer->weights.size();
  }
}

MatchResult ConvolutionWriter::take(Node& node) {
  if (node.is("ConvTranspose")) return take_transposed(node);
  if (!node.is("Conv")) return {};
  const auto layer = Convolution::of(editor_, node);
  return layer ? take_plain(*layer)
               : MatchResult::miss("its weights are not constant, finite and in FP32");
}

/// Whether the value is likely to reach a convolution through nodes that can keep the channels
/// last.
bool ConvolutionWriter::leads_to_convolution(const std::string& value) const {
  std::set<const Node*> seen;
  for (std::vector<Node*> open = editor_.consumers(value); !open.empty();) {
    const Node* node = open.back();
    open.pop_back();
    if (node->is_any({"Conv", "ConvTranspose"})) return true;
    const bool passes = ops::of(*node).is(ops::kElementwise) ||
                        node->is_any({"BatchNormalization", "MaxPool", "AveragePool", "Concat",
                                      "Split", "Slice", "Resize", "Upsample", "Pad"});
    if (!passes || !seen.insert(node).second) continue;
    for (const std::string& output : node->outputs) {
      std::ranges::copy(editor_.consumers(output), std::back_inserter(open));
    }
  }
  return false;
}

/// Tiles of 4 take the fewest products, but four times the memory of the filters. With few tiles in
/// a call, reading that takes longer than the products of tiles of 2.
std::vector<std::size_t> ConvolutionWriter::sides_for(const Convolution& layer,
                                                      const Sizes& extent) const {
  constexpr std::size_t kMostToQuadruple = std::size_t{32} << 20U;
  constexpr std::size_t kStayInCache = std::size_t{1} << 20U;
  constexpr std::size_t kSmallLayer = std::size_t{9} * 96 * 96;
  constexpr std::int64_t kManyPixels = 256;
  if (winograd_weights_ > kMostToQuadruple) return {2};
  const bool has_many_tiles = extent[1].is_known() && extent[2].is_known() &&
                              extent[1].factor * extent[2].factor >= kManyPixels;
  // The two forms round differently. Quantising would magnify that, and make an answer depend on
  // its batch.
  const bool one_will_do = has_int8_ || has_many_tiles || winograd_weights_ <= kStayInCache ||
                           layer.weights.size() <= kSmallLayer;
  return one_will_do ? std::vector<std::size_t>{4} : std::vector<std::size_t>{4, 2};
}

/// Layers that share their weights go on doing so.
Operands ConvolutionWriter::stored(const Constants& constants, const std::string& hint) {
  Operands operands;
  for (const auto& [operand, tensor] : constants) {
    auto [same, end] = stored_.equal_range(tensor.size());
    while (same != end && (same->second.second.type() != tensor.type() ||
                           !std::ranges::equal(same->second.second.bytes(), tensor.bytes()))) {
      ++same;
    }
    if (same == end) {
      const std::string name = editor_.add_constant(hint + "/" + std::string(operand), tensor);
      same = stored_.emplace(tensor.size(), std::pair(name, tensor));
    }
    operands[operand] = same->second.first;
  }
  return operands;
}

void ConvolutionWriter::write(const fused::Signature& op, const FeatureMap& input,
                              const Constants& constants, fused::Attributes attributes,
                              const Tail& tail, Sizes extent, const std::string& row_gains) {
  Operands operands = stored(constants, tail.result);
  if (!row_gains.empty()) operands["row_gains"] = row_gains;
  attributes.columns = std::ssize(tail.gain);
  attributes.panel = static_cast<std::int64_t>(panel_);
  tail.describe(operands, attributes);
  maps_.define(tail.result, maps_.add(op, input, std::move(operands), attributes, tail.result,
                                      std::move(extent)));
}

MatchResult ConvolutionWriter::take_plain(const Convolution& layer) {
  constexpr std::size_t kLeastInAGroup = 4;
  const Node& node = *layer.node;
  auto window = layer.window();
  if (!window) return MatchResult::miss("its window has three axes, or unusual padding");
  const std::string given = unpadded(maps_.match, layer, *window);
  const bool quantised = int8_.contains(node.output());
  const auto masked =
      quantised || layer.suits_winograd() ? std::nullopt : masked_rows(maps_.match, given);
  const auto [source, row_gains] = masked.value_or(MaskedRows{given});
  if (layer.groups > 1 && !layer.is_depthwise() && layer.filters < kLeastInAGroup * layer.groups) {
    return MatchResult::miss("its groups are too small to fill a vector");
  }
  if (!quantised && !layer.suits_winograd() && !layer.is_depthwise() &&
      maps_.computed(source) == nullptr && !leads_to_convolution(node.output())) {
    return {};  // Alone, it would not make up for two changes of layout.
  }
  const auto rank = std::ssize(layer.weights.shape());
  const auto channels = static_cast<std::int64_t>(layer.input_channels());
  FeatureMap input = maps_.enter(source, rank, channels);
  if (input.rank() != rank || input.channels() != channels) {
    return MatchResult::miss("its weights do not fit its input");
  }
  const Sizes extent = maps_.extent_after(*window, input.extent);
  Tail tail(maps_, node.output(), extent, static_cast<std::int64_t>(layer.filters));
  tail.take_affine().take_epilogue();
  const Filters filters{layer, tail.gain, tail.shift, panel_};
  fused::Attributes attributes{.window = *window};
  const auto is_narrow = [](const MapPiece& piece) {
    return std::cmp_less(piece.channels, winograd::kLeastChannels);
  };
  if (quantised) {
    const Constants constants =
        int8_filters(filters, Int8Convolution::parse(int8_.at(node.output()), layer), attributes);
    write(fused::kDirectConv8, input, constants, attributes, tail, extent);
    ++quantised_;
  } else if (layer.is_depthwise()) {
    write(fused::kDepthwiseConv, maps_.plain(input), depthwise_filters(filters), attributes, tail,
          extent, row_gains);
  } else if (layer.suits_winograd()) {
    if (std::ranges::any_of(input.pieces, is_narrow)) input = maps_.plain(input);
    write(fused::kWinogradConv, input, winograd_filters(filters, sides_for(layer, extent)),
          attributes, tail, extent);
  } else {
    attributes.group = static_cast<std::int64_t>(layer.groups);
    write(fused::kDirectConv, layer.groups > 1 || masked ? maps_.plain(input) : input,
          direct_filters(filters), attributes, tail, extent, row_gains);
  }
  return MatchResult::hit();
}

MatchResult ConvolutionWriter::take_transposed(const Node& node) {
  const FeatureMap* input = maps_.computed(node.input());
  const auto weights = editor_.constant(node.input(1), DataType::float32);
  const auto bias = editor_.constant(node.input(2), DataType::float32, 1);
  if (input == nullptr || !weights || std::ssize(weights->shape()) != input->rank() ||
      weights->size() == 0 || weights->shape()[0] != input->channels()) {
    return {};
  }
  const Shape& shape = weights->shape();
  const auto window = window_of(node, {shape.begin() + 2, shape.end()});
  const auto tiles = [](const WindowAxis& axis) {
    return axis == WindowAxis{axis.kernel, axis.kernel};
  };
  const auto* extra = node.find<Ints>("output_padding");
  if (!window || !tiles(window->y) || !tiles(window->x) || node.integer("group", 1) != 1 ||
      node.attributes.contains("output_shape") ||
      (extra != nullptr && *extra != Ints(extra->size())) ||
      (!node.input(2).empty() && (!bias || bias->shape()[0] != shape[1]))) {
    return MatchResult::miss("it is transposed, and its windows overlap or are padded or grouped");
  }
  Sizes extent = input->extent;
  for (std::size_t i = 1; i < extent.size(); ++i) {
    extent[i] = maps_.match.facts.symbols().product(extent[i], {shape[i + 1]});
  }
  Tail tail(maps_, node.output(), extent, shape[1]);
  tail.take_affine().take_activation();
  for (std::size_t i = 0; bias && i < tail.shift.size(); ++i) {
    tail.shift[i] += bias->data<float>()[i] * tail.gain[i];
  }
  write(fused::kTransposedConv, maps_.plain(*input),
        transposed_filters(*weights, tail.gain, tail.shift, panel_), {.window = *window}, tail,
        extent);
  return MatchResult::hit();
}

}  // namespace ortune
