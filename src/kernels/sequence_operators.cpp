// The operators that know where each text begins and ends.

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>
#include <vector>

#include "kernels/operators.h"

namespace ortune::kernels {
namespace {

/// The rows of one text, among the queries or the keys.
struct Extent {
  std::size_t first = 0;
  std::size_t count = 0;
};

/// Where each text starts once padding is left out, and where the last one ends. A text reaches to
/// the last 1 in its row of `mask`.
std::vector<std::size_t> packed_starts(const Operand<std::int32_t>& mask) {
  Call::require(mask.shape.size() == 2, "the mask needs two axes");
  std::vector<std::size_t> starts{0};
  for (std::size_t text = 0; text < mask.rows(); ++text) {
    std::size_t length = mask.width();
    while (length > 1 && mask.row(text)[length - 1] == 0) --length;
    starts.push_back(starts.back() + length);
  }
  return starts;
}

std::vector<Extent> extents_of(const Operand<float>& tokens, const Operand<std::int32_t>& mask) {
  Call::require(tokens.shape.size() == 3, "tokens need three axes");
  std::vector<Extent> extents;
  if (mask.shape.size() < 2) {
    const auto length = static_cast<std::size_t>(tokens.shape[1]);
    for (std::size_t text = 0; std::cmp_less(text, tokens.shape[0]); ++text) {
      extents.push_back({text * length, length});
    }
    return extents;
  }
  const std::vector<std::size_t> starts = packed_starts(mask);
  Call::require(tokens.width() > 0 && starts.back() == tokens.rows(),
                "the mask does not fit the packed tokens");
  for (std::size_t i = 1; i < starts.size(); ++i) {
    extents.push_back({starts[i - 1], starts[i] - starts[i - 1]});
  }
  return extents;
}

/// Some columns of an input, which may hold queries, keys and values side by side.
struct Projection {
  Projection(const Call& call, std::string_view name, std::int64_t start,
             const Operand<std::int32_t>& mask)
      : tokens(call.input<float>(name)), column(start), texts(extents_of(tokens, mask)) {
    Call::require(start >= 0 && column + call.attributes.columns <= tokens.width(),
                  "the columns are out of range");
  }

  [[nodiscard]] Rows at(std::size_t text, std::size_t offset) const {
    return {tokens.row(texts[text].first) + column + offset, tokens.width()};
  }

  Operand<float> tokens;
  std::size_t column;
  std::vector<Extent> texts;
};

/// `[texts or 1, heads or 1, queries, keys]`, with any padding.
class ScoreBias {
 public:
  ScoreBias(const Call& call, const Projection& queries, const Projection& keys)
      : bias_(call.input<float>("score_bias")) {
    if (bias_.size == 0) return;
    const Shape& shape = bias_.shape;
    const auto longest = [](const Projection& each) {
      return static_cast<std::int64_t>(std::ranges::max(each.texts, {}, &Extent::count).count);
    };
    Call::require(shape.size() == 4 && (shape[0] == 1 || shape[0] == std::ssize(queries.texts)) &&
                      (shape[1] == 1 || shape[1] == call.attributes.heads) &&
                      shape[2] >= longest(queries) && shape[3] >= longest(keys),
                  "the bias does not fit the scores");
    // A mask that hides only padding is all zeros once that is left out.
    for (std::size_t text = 0; shape[1] == 1 && text < queries.texts.size(); ++text) {
      const Rows rows = at(text, 0);
      std::uint32_t bits = 0;
      for (std::size_t query = 0; query < queries.texts[text].count; ++query) {
        for (const float each :
             std::span(rows.data + (query * rows.stride), keys.texts[text].count)) {
          bits |= std::bit_cast<std::uint32_t>(each) << 1U;
        }
      }
      is_zero_.push_back(bits == 0);
    }
  }

  [[nodiscard]] Rows at(std::size_t text, std::size_t head) const {
    if (bias_.size == 0 || (text < is_zero_.size() && is_zero_[text])) return {};
    const Shape& shape = bias_.shape;
    return {bias_.row(((text % shape[0] * shape[1]) + (head % shape[1])) * shape[2]),
            bias_.width()};
  }

 private:
  Operand<float> bias_;
  std::vector<bool> is_zero_;
};

/// Replaces each NaN with what zero attention weights would give: 0, unless a value is not finite.
void zero_weights(std::span<float> context, std::size_t columns, Rows values, std::size_t keys) {
  if (std::ranges::none_of(context, [](float each) { return std::isnan(each); })) return;
  std::vector<float> idle(columns);
  for (std::size_t key = 0; key < keys; ++key) {
    for (std::size_t i = 0; i < columns; ++i) idle[i] += 0 * values.data[(key * values.stride) + i];
  }
  for (std::size_t i = 0; i < context.size(); ++i) {
    if (std::isnan(context[i])) context[i] = idle[i % columns];
  }
}

}  // namespace

void run_attention(const Call& call) {
  const fused::Attributes& given = call.attributes;
  Call::require(given.heads > 0 && given.columns > 0 && given.columns < INT32_MAX &&
                    given.columns % given.heads == 0,
                "the heads do not divide the columns");
  const auto heads = static_cast<std::size_t>(given.heads);
  const auto columns = static_cast<std::size_t>(given.columns);
  const std::size_t width = columns / heads;
  const auto mask = call.input<std::int32_t>("mask");
  const Projection queries(call, "query", given.query_start, mask);
  const Projection keys(call, "key", given.key_start, mask);
  const Projection values(call, "value", given.value_start, mask);
  auto* out = call.output<float>("output", queries.tokens.with_width(columns));
  if (queries.tokens.size == 0) return;
  Call::require(keys.texts.size() == queries.texts.size() &&
                    values.texts.size() == keys.texts.size() &&
                    values.tokens.rows() == keys.tokens.rows(),
                "queries, keys and values do not fit each other");
  if (keys.tokens.size == 0) {
    std::fill_n(out, queries.tokens.rows() * columns, 0.0F);
    return;
  }
  const auto* query_bias = call.vector<float>("query_bias", columns, true);
  const ScoreBias bias(call, queries, keys);

  call.parallel(queries.texts.size() * heads, [&](std::size_t task) {
    const std::size_t text = task / heads;
    const std::size_t offset = task % heads * width;
    call.kernels.attend(
        {.query_count = queries.texts[text].count,
         .key_count = keys.texts[text].count,
         .width = width,
         .queries = queries.at(text, offset),
         .keys = keys.at(text, offset),
         .values = values.at(text, offset),
         .mask = bias.at(text, task % heads),
         .query_bias = query_bias == nullptr ? nullptr : query_bias + offset,
         .scale = given.scale,
         .out = out + (queries.texts[text].first * columns) + offset,
         .out_stride = columns,
         .scratch = scratch_floats(attention_scratch(keys.texts[text].count, width))});
  });
  for (std::size_t text = 0; given.zero_nan != 0 && text < queries.texts.size(); ++text) {
    const auto [first, count] = queries.texts[text];
    zero_weights({out + (first * columns), count * columns}, columns, values.at(text, 0),
                 values.texts[text].count);
  }
}

void run_pack(const Call& call) {
  const auto padded = call.input<float>("input");
  const auto mask = call.input<std::int32_t>("mask");
  const std::vector<std::size_t> starts = packed_starts(mask);
  Call::require(padded.shape.size() == 3 && padded.rows() == mask.size,
                "the mask does not fit the tokens");
  auto* out =
      call.output<float>("output", {1, static_cast<std::int64_t>(starts.back()), padded.shape[2]});
  for (std::size_t text = 0; text < mask.rows(); ++text) {
    out = std::copy_n(padded.row(text * mask.width()),
                      (starts[text + 1] - starts[text]) * padded.width(), out);
  }
}

void run_unpack(const Call& call) {
  const auto packed = call.input<float>("input");
  const auto mask = call.input<std::int32_t>("mask");
  Call::require(mask.shape.size() == 2, "the mask needs two axes");
  const std::vector<Extent> texts = extents_of(packed, mask);
  auto* out = call.output<float>("output", {mask.shape[0], mask.shape[1], packed.shape[2]});
  for (const auto& [first, count] : texts) {
    out = std::copy_n(packed.row(first), count * packed.width(), out);
    out = std::fill_n(out, (mask.width() - count) * packed.width(), 0.0F);
  }
}

void run_pool(const Call& call) {
  const auto packed = call.input<float>("input");
  const auto mask = call.input<std::int32_t>("mask");
  Call::require(mask.shape.size() == 2, "the mask needs two axes");
  const std::vector<Extent> texts = extents_of(packed, mask);
  const std::size_t width = packed.width();
  auto* out = call.output<float>("output", {std::ssize(texts), packed.shape[2]});
  const std::int32_t* has_tokens = mask.data;
  for (const auto& [first, count] : texts) {
    std::copy_n(packed.row(first), width, out);
    // A text with no tokens is packed as one of padding, and pools to zeros.
    if (count == 1 && *has_tokens == 0) std::fill_n(out, width, 0.0F);
    has_tokens += mask.width();
    for (std::size_t token = 1; token < count; ++token) {
      const float* row = packed.row(first + token);
      if (call.attributes.maximum != 0) {
        std::transform(out, out + width, row, out,
                       [](float a, float b) { return std::isnan(b) ? b : std::max(a, b); });
      } else {
        std::transform(out, out + width, row, out, std::plus{});
      }
    }
    for (std::size_t i = 0; call.attributes.maximum == 0 && i < width; ++i) {
      out[i] /= static_cast<float>(count);
    }
    out += width;
  }
}

}  // namespace ortune::kernels
