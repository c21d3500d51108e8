#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "kernels/extents.h"
#include "kernels/operators.h"
#include "kernels/relative_scores.h"

namespace ortune::kernels {
namespace {

/// Some columns of an input, which may hold queries, keys and values side by side.
struct Projection {
  Projection(const Call& call, std::string_view name, std::int64_t start, std::size_t columns,
             const Operand<std::int32_t>& mask)
      : tokens(call.input<float>(name)), column(start), texts(extents_of(tokens, mask)) {
    Call::require(start >= 0 && column + columns <= tokens.width(), "the columns are out of range");
    for (const Extent& text : texts) longest = std::max(longest, text.count);
    Call::require(longest < kAllKeys, "a text is too long");
  }

  [[nodiscard]] Rows at(std::size_t text, std::size_t offset) const {
    return {tokens.row(texts[text].first) + column + offset, tokens.width()};
  }

  Operand<float> tokens;
  std::size_t column;
  std::vector<Extent> texts;
  std::size_t longest = 0;
};

/// An input that broadcasts to `[texts, heads, rows, columns]`, and may have more rows and columns.
class Table {
 public:
  Table(Operand<float> table, std::size_t texts, std::size_t heads, std::size_t rows)
      : table_(std::move(table)) {
    if (empty()) return;
    Shape& shape = table_.shape;
    Call::require(shape.size() <= 4, "a bias or a rotary table has too many axes");
    shape.insert(shape.begin(), 4 - shape.size(), 1);
    Call::require((shape[0] == 1 || std::cmp_equal(shape[0], texts)) &&
                      (shape[1] == 1 || std::cmp_equal(shape[1], heads)) &&
                      (shape[2] == 1 || std::cmp_greater_equal(shape[2], rows)),
                  "a bias or a rotary table does not fit the tokens");
  }

  [[nodiscard]] bool empty() const { return table_.size == 0; }
  [[nodiscard]] std::size_t columns() const { return empty() ? 0 : table_.width(); }
  [[nodiscard]] bool is_shared_by_heads() const { return !empty() && table_.shape[1] == 1; }

  [[nodiscard]] Rows at(std::size_t text, std::size_t head = 0) const {
    if (empty()) return {};
    const Shape& shape = table_.shape;
    return {table_.row(((text % shape[0] * shape[1]) + (head % shape[1])) * shape[2]),
            shape[2] == 1 ? 0 : table_.width()};
  }

 private:
  Operand<float> table_;
};

Table rotary_table(const Call& call, std::string_view name, std::size_t texts, std::size_t length) {
  Operand<float> table = call.input<float>(name);
  if (table.shape.size() == 3) table.shape.insert(table.shape.begin() + 1, 1);
  return {std::move(table), texts, 1, length};
}

bool is_zero(Rows bias, std::size_t queries, std::size_t keys) {
  for (std::size_t query = 0; query < (bias.stride == 0 ? 1 : queries); ++query) {
    std::uint32_t bits = 0;
    for (const float each : std::span(bias.data + (query * bias.stride), keys)) {
      bits |= std::bit_cast<std::uint32_t>(each) << 1U;
    }
    if (bits != 0) return false;
  }
  return true;
}

/// Replaces each NaN with what zero attention weights would give: 0, unless a value is not finite.
void zero_weights(const Head& work) {
  std::vector<float> idle;
  for (std::size_t query = work.first_query; query < work.end_query; ++query) {
    const std::span row(work.out + (query * work.out_stride), work.width);
    if (!std::isnan(row[0])) continue;  // Weights of NaN reach every column.
    for (std::size_t i = idle.size(); i < work.width; ++i) {
      float& sum = idle.emplace_back();
      for (std::size_t key = 0; key < work.key_count; ++key) {
        sum += 0 * work.values.data[(key * work.values.stride) + i];
      }
    }
    for (std::size_t i = 0; i < work.width; ++i) {
      if (std::isnan(row[i])) row[i] = idle[i];
    }
  }
}

struct Chunk {
  std::size_t text;
  std::size_t first;
  std::size_t end;
};

/// Each head of a chunk is one task. A task copies its keys, so texts are cut only as far as the
/// threads need it, or the cache.
std::vector<Chunk> chunks_of(const Projection& queries, std::size_t heads, std::size_t threads) {
  constexpr std::size_t kLongest = 1024;
  const std::size_t share = queries.tokens.rows() * heads / (threads == 1 ? 1 : 4 * threads);
  const std::size_t length = std::clamp(round_up(share, kQueryBlock), kQueryBlock, kLongest);
  std::vector<Chunk> chunks;
  for (std::size_t text = 0; text < queries.texts.size(); ++text) {
    const std::size_t count = queries.texts[text].count;
    for (std::size_t first = 0; first < count; first += length) {
      chunks.push_back({text, first, std::min(count, first + length)});
    }
  }
  return chunks;
}

std::size_t reach_of(std::int64_t keys) {
  return keys <= 0 ? kAllKeys : std::min(static_cast<std::size_t>(keys), kAllKeys);
}

/// How the heads lie in the inputs.
struct HeadLayout {
  explicit HeadLayout(const fused::Attributes& given)
      : count(given.heads), group(given.group), columns(given.columns), stride(given.head_stride) {
    Call::require(given.heads > 0 && given.columns > 0 && given.columns < INT32_MAX &&
                      given.columns % given.heads == 0 && given.group > 0 &&
                      given.heads % given.group == 0 && given.head_stride >= 0 &&
                      given.head_stride < INT32_MAX,
                  "the heads do not divide the columns");
  }

  [[nodiscard]] std::size_t width() const { return columns / count; }
  [[nodiscard]] std::size_t spanned(std::size_t heads) const {
    return ((heads - 1) * stride) + width();
  }

  std::size_t count;
  std::size_t group;
  std::size_t columns;
  std::size_t stride;
};

/// What the two attention operators share.
struct AttentionCall {
  AttentionCall(const Call& given, const Operand<std::int32_t>& mask)
      : call(given),
        heads(call.attributes),
        queries(call, "query", call.attributes.query_start, heads.spanned(heads.count), mask),
        keys(call, "key", call.attributes.key_start, heads.spanned(key_heads()), mask),
        values(call, "value", call.attributes.value_start, heads.spanned(key_heads()), mask),
        out(call.output<float>("output", queries.tokens.with_width(heads.columns))) {}

  [[nodiscard]] std::size_t key_heads() const { return heads.count / heads.group; }
  [[nodiscard]] std::size_t texts() const { return queries.texts.size(); }

  /// If it returns false, the output is complete.
  [[nodiscard]] bool has_work() const {
    if (queries.tokens.size == 0) return false;
    Call::require(keys.texts.size() == texts() && values.texts.size() == texts() &&
                      values.tokens.rows() == keys.tokens.rows() &&
                      (call.attributes.back <= 0 || keys.longest == queries.longest),
                  "queries, keys and values do not fit each other");
    if (keys.tokens.size == 0) std::fill_n(out, queries.tokens.rows() * heads.columns, 0.0F);
    return keys.tokens.size > 0;
  }

  /// `complete(work, text, head)` adds what is particular to the operator.
  void run(const std::function<void(Head&, std::size_t, std::size_t)>& complete) const {
    const Table bias(call.input<float>("score_bias"), texts(), heads.count, queries.longest);
    Call::require(bias.empty() || bias.columns() >= keys.longest, "the bias does not fit the keys");
    // A mask that hides only padding is all zeros once that is left out.
    std::vector<bool> unbiased(texts());
    for (std::size_t text = 0; bias.is_shared_by_heads() && text < texts(); ++text) {
      unbiased[text] = is_zero(bias.at(text), queries.texts[text].count, keys.texts[text].count);
    }
    const std::vector<Chunk> chunks = chunks_of(queries, heads.count, call.threads);
    call.parallel(chunks.size() * heads.count, [&](std::size_t task) {
      const auto [text, first, end] = chunks[task / heads.count];
      const std::size_t head = task % heads.count;
      Head work{.first_query = first,
                .end_query = end,
                .key_count = keys.texts[text].count,
                .width = heads.width(),
                .queries = queries.at(text, head * heads.stride),
                .keys = keys.at(text, head / heads.group * heads.stride),
                .values = values.at(text, head / heads.group * heads.stride),
                .bias = unbiased[text] ? Rows() : bias.at(text, head),
                .scale = call.attributes.scale,
                .out = out + (queries.texts[text].first * heads.columns) + (head * heads.width()),
                .out_stride = heads.columns};
      complete(work, text, head);
      work.scratch = scratch_floats(attention_scratch(work));
      call.kernels.attend(work);
      if (call.attributes.zero_nan != 0) zero_weights(work);
    });
  }

  const Call& call;
  HeadLayout heads;
  Projection queries;
  Projection keys;
  Projection values;
  float* out;
};

}  // namespace

void run_attention(const Call& call) {
  const fused::Attributes& given = call.attributes;
  const AttentionCall attention(call, call.input<std::int32_t>("mask"));
  if (!attention.has_work()) return;
  const std::size_t width = attention.heads.width();
  const std::size_t positions = std::max(attention.queries.longest, attention.keys.longest);
  const Table cosines = rotary_table(call, "cosines", attention.texts(), positions);
  const Table sines = rotary_table(call, "sines", attention.texts(), positions);
  const std::size_t rotated = cosines.columns();
  Call::require(rotated == sines.columns() && rotated <= width && rotated % 2 == 0,
                "the rotary tables do not fit the heads");
  const auto* slopes = call.vector<float>("slopes", attention.heads.count, true);
  const auto* query_gain = call.vector<float>("query_gain", width, true);
  const auto* key_gain = call.vector<float>("key_gain", width, true);
  attention.run([&](Head& work, std::size_t text, std::size_t head) {
    work.rotary = {rotated, given.interleaved != 0, cosines.at(text), sines.at(text)};
    work.query_gain = query_gain;
    work.key_gain = key_gain;
    work.epsilon = given.epsilon;
    work.back = reach_of(given.back);
    work.ahead = reach_of(given.ahead);
    work.slope = slopes == nullptr ? 0 : slopes[head];
  });
}

void run_relative_attention(const Call& call) {
  const AttentionCall attention(call, {});
  if (!attention.has_work()) return;
  const HeadLayout& heads = attention.heads;
  const std::size_t length = attention.queries.longest;
  const Projection positions(call, "positions", call.attributes.position_start,
                             heads.spanned(heads.count), {});
  Call::require(attention.keys.longest == length && positions.longest >= (2 * length) - 1 &&
                    (positions.texts.size() == 1 || positions.texts.size() == attention.texts()),
                "the positions do not fit the tokens");
  const auto* content_bias = call.vector<float>("content_bias", heads.columns);
  const auto* position_bias = call.vector<float>("position_bias", heads.columns);
  attention.run([&](Head& work, std::size_t text, std::size_t head) {
    const Distances distances{positions.at(text % positions.texts.size(), head * heads.stride),
                              content_bias + (head * work.width),
                              position_bias + (head * work.width)};
    work = with_distances(work, distances, call.kernels);
  });
}

}  // namespace ortune::kernels
