// Layers that take a batch of samples: convolutions, poolings, recurrent layers and attention.

#include <algorithm>
#include <array>

#include "graph/ops/rules.h"

namespace ortune::ops {
namespace {

/// The first axis of the first output is that of the first input, and of these others.
MaybeAxes by_sample_of(const Inference& at, std::initializer_list<std::string_view> others) {
  if (at.rank() < 2 || at.node.integer("training_mode", 0) != 0) return std::nullopt;
  Axes axes{{only(0, at.rank())}, {only(0, at.rank())}};
  for (const std::string_view name : others) {
    const std::int64_t rank = at.input(name).rank();
    if (at.has(name) && rank < 0) return std::nullopt;
    const std::size_t position = at.node.position(name);
    axes.inputs.resize(std::max(axes.inputs.size(), position + 1));
    axes.inputs[position] = only(0, rank);
  }
  return axes;
}

MaybeAxes by_sample(const Inference& at) { return by_sample_of(at, {}); }
MaybeAxes fused_conv_axes(const Inference& at) { return by_sample_of(at, {"residual"}); }
MaybeAxes grid_sample_axes(const Inference& at) { return by_sample_of(at, {"grid"}); }

MaybeAxes batch_norm_axes(const Inference& at) {
  // Further outputs mean that the statistics are the batch's own.
  return at.node.outputs.size() == 1 ? by_sample(at) : std::nullopt;
}

/// How many places a convolution's or a pooling's window takes along the spatial axis `index`.
/// Nothing where the size is open, or where runtimes disagree on the last window.
std::optional<std::int64_t> window_count(const Node& node, const Sizes& image, const Size& kernel,
                                         std::size_t index) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 30U;
  const auto setting = [&](const char* name, std::size_t place, std::int64_t otherwise) {
    const auto* list = node.find<Ints>(name);
    return list != nullptr && place < list->size() ? (*list)[place] : otherwise;
  };
  const std::int64_t size = image[index + 2].factor;
  const std::int64_t width = setting("kernel_shape", index, kernel.is_known() ? kernel.factor : -1);
  const std::int64_t stride = setting("strides", index, 1);
  const std::int64_t dilation = setting("dilations", index, 1);
  const std::int64_t before = setting("pads", index, 0);
  const std::int64_t after = setting("pads", index + image.size() - 2, 0);
  if (!image[index + 2].is_known() || std::min({size, width, stride, dilation}) < 1 ||
      std::min(before, after) < 0 ||
      std::max({size, width, stride, dilation, before, after}) > kLimit) {
    return std::nullopt;
  }
  const std::string padding = node.text("auto_pad", "NOTSET");
  const bool rounds_up = node.integer("ceil_mode", 0) != 0;
  if (padding.starts_with("SAME")) {
    if (dilation != 1 || rounds_up) return std::nullopt;
    return (size + stride - 1) / stride;
  }
  const std::int64_t room =
      size + (padding == "VALID" ? 0 : before + after) - (((width - 1) * dilation) + 1);
  if (room < 0 || (rounds_up && (room % stride != 0 || after >= width))) return std::nullopt;
  return (room / stride) + 1;
}

/// The result of a convolution, or of a pooling if the operator has no `weights`.
Fact windowed(const Inference& at, DataType type, bool global = false) {
  const auto weights = of(at.node).find_input("weights");
  const auto& image = at.input().shape;
  const auto& filters = at.input(weights.value_or(0)).shape;
  if (!image || image->size() < 3) return {type};
  Sizes shape = at.symbols.any_shape(image->size());
  shape[0] = image->front();
  if (!filters || filters->size() != image->size()) return {type, shape};
  shape[1] = weights ? filters->front() : (*image)[1];
  for (std::size_t i = 2; i < shape.size(); ++i) {
    const auto count = global ? 1 : window_count(at.node, *image, (*filters)[i], i - 2);
    if (count) shape[i] = {*count};
  }
  return {type, shape};
}

Fact window_shape(const Inference& at) { return windowed(at, at.input().type); }
Fact global_pool_shape(const Inference& at) { return windowed(at, at.input().type, true); }
Fact integer_conv_shape(const Inference& at) { return windowed(at, DataType::int32); }
Fact requantised_conv_shape(const Inference& at) {
  return windowed(at, at.input("output_zero_point").type);
}

MaybeAxes recurrent_axes(const Inference& at) {
  if (at.node.integer("layout", 0) != 0) return std::nullopt;
  const Labels state = only(1, 3);
  return Axes{{state, {}, {}, {}, only(0, 1), state, state}, {only(2, 4), state, state}};
}

/// Only for attention with no cache, and no input after `attention_bias`.
MaybeAxes uncached_attention(const Inference& at, std::initializer_list<std::string_view> others) {
  MaybeAxes axes = by_sample_of(at, others);
  if (!axes || at.rank() != 3 || at.has("past") ||
      at.node.inputs.size() > at.node.position("attention_bias") + 1) {
    return std::nullopt;
  }
  axes->broadcasts = true;
  return axes;
}

MaybeAxes attention_axes(const Inference& at) {
  return uncached_attention(at, {"mask", "attention_bias"});
}
MaybeAxes multi_head_axes(const Inference& at) {
  return uncached_attention(at, {"key", "value", "mask", "attention_bias"});
}

Fact multi_head_shape(const Inference& at) {
  const auto& query = at.input("query").shape;
  const auto& value = at.input("value").shape;
  if (!query || !value || query->size() != 3 || value->size() != 3) return {at.input().type};
  return {at.input().type, Sizes{(*query)[0], (*query)[1], (*value)[2]}};
}

Fact self_attention_shape(const Inference& at) {
  auto shape = at.input().shape;
  const auto* sizes = at.node.find<Ints>("qkv_hidden_sizes");
  const std::int64_t width =
      sizes != nullptr && !sizes->empty() ? sizes->back() : at.input("weights").width() / 3;
  if (!shape || shape->size() != 3 || width <= 0) return same_rank(at);
  shape->back() = {width};
  return {at.input().type, shape};
}

Fact packed_attention_shape(const Inference& at) {
  return {at.input().type, at.input("value").shape};
}

Fact restored_shape(const Inference& at) {
  auto shape = at.input("offsets").shape;
  if (!shape || shape->size() != 2 || at.input().width() == 0) {
    return with_rank(at, at.input().type, 3);
  }
  shape->push_back({at.input().width()});
  return {at.input().type, shape};
}

Fact standard_attention_shape(const Inference& at) {
  auto shape = at.input("query").shape;
  const std::int64_t width = at.input("value").width();
  const std::int64_t key_heads = at.node.integer("kv_num_heads", 0);
  if (!shape || width == 0 || (at.rank() != 4 && (at.rank() != 3 || key_heads <= 0))) {
    return same_rank(at);
  }
  shape->back() = {at.rank() == 4 ? width : width / key_heads * at.node.integer("q_num_heads", 0)};
  return {at.input().type, shape};
}

/// With no `key`, the first input holds the keys and values too.
Fact grouped_attention_shape(const Inference& at) {
  Fact result = same_shape(at);
  const std::int64_t heads = at.node.integer("num_heads", 0);
  const std::int64_t all = heads + (2 * at.node.integer("kv_num_heads", 0));
  if (at.has("key")) return result;
  if (!result.shape || result.width() == 0 || heads <= 0 || all < heads) return same_rank(at);
  result.shape->back() = {result.width() / all * heads};
  return result;
}

Fact embedding_shape(const Inference& at) {
  const Fact& words = at.input("words");
  auto shape = at.input("word_ids").shape;
  if (!shape || shape->size() != 2 || words.width() == 0) return with_rank(at, words.type, 3);
  shape->push_back({words.width()});
  return {words.type, shape};
}

MaybeAxes embedding_axes(const Inference& at) {
  MaybeAxes axes = by_sample_of(at, {"type_ids", "mask", "position_ids"});
  if (axes) axes->outputs = {only(0, 3), only(0, 1), only(0, 3)};
  return axes;
}

constexpr auto kLayers = std::to_array<Operator>({
    {"Conv", "input weights bias", window_shape, by_sample, 0, kAll},
    {"ConvTranspose", "input", same_rank, by_sample, 0, kAll},
    contrib({"FusedConv", "input weights bias residual", same_rank, fused_conv_axes}),
    {"ConvInteger", "input weights", integer_conv_shape, by_sample, kQuantised},
    {"QLinearConv", kQLinearInputs, requantised_conv_shape, by_sample, kQuantised | kMaySaturate},
    {"AveragePool MaxPool", "input", window_shape, by_sample, kCommutesWithScale | kHasInt8Form,
     kAll},
    {"GlobalAveragePool GlobalMaxPool", "input", global_pool_shape, by_sample, 0, kAll},
    {"GlobalLpPool LpPool", "input", nullptr, by_sample},
    contrib(
        {"QLinearAveragePool QLinearGlobalAveragePool", "input", nullptr, by_sample, kQuantised}),
    {"DepthToSpace SpaceToDepth", "input", same_rank, by_sample, kMoves, "input"},
    {"GridSample", "input grid", same_rank, grid_sample_axes},
    {"BatchNormalization", "input", same_shape, batch_norm_axes, kBounded, kAll},
    {"GroupNormalization InstanceNormalization", "input", same_shape, by_sample, kBounded, kAll},
    {"LRN", "input", same_shape, by_sample, 0, kAll},

    {"GRU LSTM RNN", "input weights recurrent bias lengths initial_h initial_c peepholes", nullptr,
     recurrent_axes},
    contrib({"DynamicQuantizeLSTM",
             "input weights recurrent bias lengths initial_h initial_c peepholes weights_scale "
             "weights_zero_point recurrent_scale recurrent_zero_point",
             nullptr, nullptr, kQuantised | kScalesByBatch | kMaySaturate}),

    contrib({"Attention", "input weights bias mask past attention_bias", self_attention_shape,
             attention_axes, kBounded, "input weights bias past attention_bias present", nullptr,
             "output present"}),
    contrib({"MultiHeadAttention", "query key value bias mask attention_bias past past_value",
             multi_head_shape, multi_head_axes, kBounded,
             "query key value bias attention_bias past past_value present present_value scores",
             nullptr, "output present present_value scores"}),
    contrib(
        {"QAttention",
         "input weights bias input_scale weights_scale mask input_zero_point weights_zero_point",
         nullptr, nullptr, kBounded | kQuantised | kMaySaturate}),
    {"Attention", "query key value mask past past_value lengths", standard_attention_shape, nullptr,
     kBounded, "query key value mask past past_value present present_value scores", nullptr,
     "output present present_value scores"},
    contrib({.names = "DecoderAttention DecoderMaskedMultiHeadAttention DecoderMaskedSelfAttention "
                      "LongformerAttention PackedAttention PagedAttention "
                      "QEmbedLayerNormalization SparseAttention",
             .traits = kBounded}),
    contrib({"PackedMultiHeadAttention", "query key value bias offsets starts attention_bias",
             packed_attention_shape, nullptr, kBounded, "query key value bias attention_bias"}),
    contrib({"RestorePadding", "input offsets", restored_shape, nullptr, kMoves, "input"}),
    contrib({"GroupQueryAttention", "query key value past past_value lengths total cosines sines",
             grouped_attention_shape, nullptr, kBounded}),
    {"RotaryEmbedding", "input cosines sines positions", same_shape, nullptr, 0,
     "input cosines sines"},
    contrib({"RotaryEmbedding", "input positions cosines sines", same_shape, nullptr, 0,
             "input cosines sines"}),
    contrib({"EmbedLayerNormalization",
             "word_ids type_ids words positions types scale shift mask position_ids",
             embedding_shape, embedding_axes, kBounded, "words positions types scale shift sum",
             nullptr, "output mask_index sum"}),
});

}  // namespace

std::span<const Operator> layer_operators() { return kLayers; }

}  // namespace ortune::ops
