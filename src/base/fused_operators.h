#pragma once

// The operands and attributes of ortune's own operators. The `kernels` rewrite writes nodes from
// this description, and the kernels read them by it. Raise kRewritesVersion after any change.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "base/window.h"
#include "ortune/data_type.h"

namespace ortune {

inline constexpr const char* kKernelDomain = "ortune";

namespace fused {

/// A node has all of its operator's operands. One that it does not use is an empty tensor.
struct Operand {
  std::string_view name;
  DataType type = DataType::float32;
  bool holds_tokens = false;  ///< An input with a row for each token, which may be packed.
};

constexpr Operand tokens(std::string_view name, DataType type = DataType::float32) {
  return {name, type, true};
}

constexpr std::optional<std::size_t> find(std::span<const Operand> operands,
                                          std::string_view name) {
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (operands[i].name == name) return i;
  }
  return std::nullopt;
}

struct Signature {
  // NOLINTBEGIN(bugprone-unchecked-optional-access): a wrong name is a bug, and throws.
  [[nodiscard]] std::size_t input(std::string_view of) const { return find(inputs, of).value(); }
  [[nodiscard]] std::size_t output(std::string_view of) const { return find(outputs, of).value(); }
  // NOLINTEND(bugprone-unchecked-optional-access)

  const char* name;
  std::span<const Operand> inputs;
  std::span<const Operand> outputs;
};

// Quantise, Norm and the GEMMs can quantise their result for a Linear that follows. They take
// `result * smoothing + offset`, rotate it, and give uint8 rows and a scale for each row.
inline constexpr Operand kSmoothing{"smoothing"};
inline constexpr Operand kOffset{"offset"};
inline constexpr Operand kQuantised{"quantised", DataType::uint8};
inline constexpr Operand kScales{"scales"};
/// `[texts, padded length]`, and 0 for padding.
inline constexpr Operand kMask{"mask", DataType::int32};
inline constexpr std::array kOneOutput{Operand{"output"}};

inline constexpr std::array kQuantiseInputs{tokens("input"), kSmoothing, kOffset};
inline constexpr std::array kQuantiseOutputs{kQuantised, kScales};
inline constexpr Signature kQuantise{"Quantise", kQuantiseInputs, kQuantiseOutputs};

inline constexpr auto kNormInputs = std::to_array<Operand>(
    {tokens("input"), {"bias"}, tokens("residual"), {"scale"}, {"shift"}, kSmoothing, kOffset});
inline constexpr std::array kNormOutputs{Operand{"output"}, Operand{"sum"}, kQuantised, kScales};
inline constexpr Signature kNorm{"Norm", kNormInputs, kNormOutputs};

inline constexpr std::array kLinearInputs{tokens("input", DataType::uint8),
                                          tokens("input_scales"),
                                          Operand{"weights", DataType::int8},
                                          Operand{"weight_sums", DataType::int32},
                                          Operand{"weight_scales"},
                                          Operand{"bias"},
                                          kSmoothing,
                                          kOffset};
inline constexpr std::array kLinearOutputs{Operand{"output"}, kQuantised, kScales};
inline constexpr Signature kLinear{"Linear", kLinearInputs, kLinearOutputs};

/// Linear in FP32.
inline constexpr auto kDenseInputs =
    std::to_array<Operand>({tokens("input"), {"weights"}, {"bias"}, kSmoothing, kOffset});
inline constexpr Signature kDense{"Dense", kDenseInputs, kLinearOutputs};

/// Dense for position encodings. If its rows are the middle ones of `known_inputs`, it copies those
/// of `known_outputs`.
inline constexpr auto kPositionDenseInputs = std::to_array<Operand>(
    {{"input"}, {"weights"}, {"bias"}, kSmoothing, kOffset, {"known_inputs"}, {"known_outputs"}});
inline constexpr Signature kPositionDense{"PositionDense", kPositionDenseInputs, kLinearOutputs};

/// Dense in INT16. It multiplies its input by `input_factors`, and quantises that itself.
inline constexpr auto kDense16Inputs = std::to_array<Operand>({tokens("input"),
                                                               {"input_factors"},
                                                               {"weights", DataType::int16},
                                                               {"weight_scales"},
                                                               {"bias"},
                                                               kSmoothing,
                                                               kOffset});
inline constexpr Signature kDense16{"Dense16", kDense16Inputs, kLinearOutputs};

/// `score_bias` broadcasts to `[texts, heads, queries, keys]`, and `cosines` and `sines` to
/// `[texts, length, rotary width]`. Those stay padded when the tokens are packed. The gains are
/// those of an RMSNorm over each head, and `slopes` are ALiBi's.
inline constexpr auto kAttentionInputs = std::to_array<Operand>({tokens("query"),
                                                                 tokens("key"),
                                                                 tokens("value"),
                                                                 {"score_bias"},
                                                                 kMask,
                                                                 {"cosines"},
                                                                 {"sines"},
                                                                 {"query_gain"},
                                                                 {"key_gain"},
                                                                 {"slopes"}});
inline constexpr Signature kAttention{"Attention", kAttentionInputs, kOneOutput};

/// Self-attention that also scores distances. `positions` has the projected encodings of those,
/// from `length - 1` down to `1 - length`. A query gets `content_bias` before its product with the
/// keys, and `position_bias` before that with `positions`.
inline constexpr auto kRelativeAttentionInputs = std::to_array<Operand>({{"query"},
                                                                         {"key"},
                                                                         {"value"},
                                                                         {"score_bias"},
                                                                         {"positions"},
                                                                         {"content_bias"},
                                                                         {"position_bias"}});
inline constexpr Signature kRelativeAttention{"RelativeAttention", kRelativeAttentionInputs,
                                              kOneOutput};

inline constexpr std::array kMaskedInputs{Operand{"input"}, kMask};
inline constexpr Signature kPack{"Pack", kMaskedInputs, kOneOutput};
inline constexpr Signature kUnpack{"Unpack", kMaskedInputs, kOneOutput};
inline constexpr Signature kPool{"Pool", kMaskedInputs, kOneOutput};

// The operators for feature maps take and give `[pictures, rows, columns, channels]`, or signals
// with no axis of rows. Their input is up to kMostParts parts side by side, so that a Split, a
// Concat or an upsampling before them copies nothing. A row of `parts` holds the channels of a
// part's tensor, its first one, its own number of them, and the logarithm of its enlargement.
// `residual` has the result's pixels, and its channels start at `residual_start`.
inline constexpr std::size_t kMostParts = 8;
inline constexpr std::int64_t kMostShift = 8;
inline constexpr std::array<std::string_view, kMostParts> kPartNames{
    "input", "input1", "input2", "input3", "input4", "input5", "input6", "input7"};

template <std::size_t Count>
consteval auto with_parts(const std::array<Operand, Count>& others) {
  std::array<Operand, kMostParts + 1 + Count> all;
  for (std::size_t i = 0; i < kMostParts; ++i) all.at(i) = {kPartNames.at(i)};
  all.at(kMostParts) = {"parts", DataType::int32};
  std::ranges::copy(others, all.begin() + kMostParts + 1);
  return all;
}

/// `row_gains` broadcasts to `[pictures, 1, rows, 1]`, and multiplies the input. It costs nothing
/// if it is all ones.
inline constexpr auto kConvInputs =
    with_parts(std::to_array<Operand>({{"weights"}, {"bias"}, {"residual"}, {"row_gains"}}));
/// A GEMM on the windows. Each group's weights and bias are packed by themselves.
inline constexpr Signature kDirectConv{"DirectConv", kConvInputs, kOneOutput};
/// It takes one part, and weights that lie as `[row][column][channel]`.
inline constexpr Signature kDepthwiseConv{"DepthwiseConv", kConvInputs, kOneOutput};
/// Each pixel of its one part becomes a window of the result, and these do not overlap. Each row of
/// the window has packed weights and a bias of its own.
inline constexpr Signature kTransposedConv{"TransposedConv", kConvInputs, kOneOutput};

/// It has the weights for tiles of 4 x 4, or for 2 x 2, or for both.
inline constexpr auto kWinogradConvInputs =
    with_parts(std::to_array<Operand>({{"weights4"}, {"weights2"}, {"bias"}, {"residual"}}));
inline constexpr Signature kWinogradConv{"WinogradConv", kWinogradConvInputs, kOneOutput};

/// DirectConv in INT8, with one group. It quantises its input itself: each pixel with its own scale
/// if the window is one pixel, and otherwise each picture.
inline constexpr auto kDirectConv8Inputs =
    with_parts(std::to_array<Operand>({{"weights", DataType::int8},
                                       {"weight_sums", DataType::int32},
                                       {"weight_scales"},
                                       {"bias"},
                                       {"residual"},
                                       kSmoothing,
                                       kOffset}));
inline constexpr Signature kDirectConv8{"DirectConv8", kDirectConv8Inputs, kOneOutput};

/// These two take one part. GlobalPool gives each channel's mean, as a picture of one pixel.
inline constexpr auto kPoolInputs = with_parts(std::array<Operand, 0>());
inline constexpr Signature kWindowPool{"WindowPool", kPoolInputs, kOneOutput};
inline constexpr Signature kGlobalPool{"GlobalPool", kPoolInputs, kOneOutput};

/// `input * gain + shift`, and then the residual and the activation. Each of the two has a value
/// for each channel, or for each picture and channel, as squeeze-and-excite gives them.
inline constexpr auto kCombineInputs =
    with_parts(std::to_array<Operand>({{"gain"}, {"shift"}, {"residual"}}));
inline constexpr Signature kCombine{"Combine", kCombineInputs, kOneOutput};

/// The attributes of all operators. A node leaves out those that have these values.
struct Attributes {
  /// Calls `visit(name, member)` for each.
  template <class Visit>
  void for_each(Visit visit) {
    for (const auto& [name, member] : {std::pair{"quantised_max", &quantised_max},
                                       {"quantised_zero_point", &quantised_zero_point},
                                       {"rotation", &rotation},
                                       {"only_quantised", &only_quantised},
                                       {"keep_sum", &keep_sum},
                                       {"rms", &rms},
                                       {"columns", &columns},
                                       {"zero_point", &zero_point},
                                       {"terms", &terms},
                                       {"panel", &panel},
                                       {"activation", &activation},
                                       {"gated", &gated},
                                       {"heads", &heads},
                                       {"group", &group},
                                       {"head_stride", &head_stride},
                                       {"interleaved", &interleaved},
                                       {"back", &back},
                                       {"ahead", &ahead},
                                       {"query_start", &query_start},
                                       {"key_start", &key_start},
                                       {"value_start", &value_start},
                                       {"position_start", &position_start},
                                       {"zero_nan", &zero_nan},
                                       {"maximum", &maximum},
                                       {"count_padding", &count_padding},
                                       {"residual_start", &residual_start},
                                       {"residual_last", &residual_last},
                                       {"kernel_y", &window.y.kernel},
                                       {"kernel_x", &window.x.kernel},
                                       {"stride_y", &window.y.stride},
                                       {"stride_x", &window.x.stride},
                                       {"dilation_y", &window.y.dilation},
                                       {"dilation_x", &window.x.dilation},
                                       {"before_y", &window.y.before},
                                       {"before_x", &window.x.before},
                                       {"after_y", &window.y.after},
                                       {"after_x", &window.x.after},
                                       {"same_y", &window.y.same},
                                       {"same_x", &window.x.same}}) {
      visit(name, *member);
    }
    visit("epsilon", epsilon);
    visit("scale", scale);
    visit("slope", slope);
  }

  std::int64_t quantised_max = 0;  ///< The highest level of `quantised`; 0 not to quantise.
  std::int64_t quantised_zero_point = 0;
  std::int64_t rotation = 0;        ///< The block size of the Hadamard transform; 0 for none.
  std::int64_t only_quantised = 0;  ///< Nothing reads `output`, so it is left empty.
  std::int64_t keep_sum = 0;        ///< Norm: also give the sum before it is normalised.
  std::int64_t rms = 0;             ///< Norm: do not subtract the mean.
  std::int64_t columns = 0;         ///< The width of the result.
  std::int64_t zero_point = 0;      ///< Linear: that of its input.
  std::int64_t terms = 0;           ///< Linear: how many products fit a 16-bit sum: 1, 2 or 4.
  std::int64_t panel = 0;           ///< GEMMs: the width of the weights' panels.
  std::int64_t activation = 0;      ///< An Activation.
  std::int64_t gated = 0;
  std::int64_t heads = 0;
  std::int64_t group = 0;        ///< Attention: the heads that share keys. DirectConv: the groups.
  std::int64_t head_stride = 0;  ///< Attention: the columns from one head to the next.
  std::int64_t interleaved = 0;  ///< Attention: RoPE pairs neighbours, and not halves.
  /// Attention: how many keys a query sees on each side, counting its own. 0 is all of them.
  std::int64_t back = 0;
  std::int64_t ahead = 0;
  std::int64_t query_start = 0;  ///< Attention: the first column to read of each input.
  std::int64_t key_start = 0;
  std::int64_t value_start = 0;
  std::int64_t position_start = 0;
  std::int64_t zero_nan = 0;       ///< Attention: a fully masked row gives zeros instead of NaN.
  std::int64_t maximum = 0;        ///< Pools: max pooling instead of the mean.
  std::int64_t count_padding = 0;  ///< WindowPool: the mean counts the padding.
  std::int64_t residual_start = 0;
  std::int64_t residual_last = 0;  ///< The residual is added after the activation.
  Window window;
  float epsilon = 0;
  float scale = 0;
  float slope = 0;  ///< Of the activation.
};

}  // namespace fused
}  // namespace ortune
