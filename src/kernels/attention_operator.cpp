#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "kernels/extents.h"
#include "kernels/operators.h"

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

}  // namespace

void run_attention(const Call& call) {
  const fused::Attributes& given = call.attributes;
  Call::require(given.heads > 0 && given.columns > 0 && given.columns < INT32_MAX &&
                    given.columns % given.heads == 0 && given.group > 0 &&
                    given.heads % given.group == 0 && given.head_stride >= 0 &&
                    given.head_stride < INT32_MAX,
                "the heads do not divide the columns");
  const auto heads = static_cast<std::size_t>(given.heads);
  const auto group = static_cast<std::size_t>(given.group);
  const auto columns = static_cast<std::size_t>(given.columns);
  const std::size_t width = columns / heads;
  const auto stride = static_cast<std::size_t>(given.head_stride);
  const auto spanned = [&](std::size_t count) { return ((count - 1) * stride) + width; };
  const auto mask = call.input<std::int32_t>("mask");
  const Projection queries(call, "query", given.query_start, spanned(heads), mask);
  const Projection keys(call, "key", given.key_start, spanned(heads / group), mask);
  const Projection values(call, "value", given.value_start, spanned(heads / group), mask);
  auto* out = call.output<float>("output", queries.tokens.with_width(columns));
  if (queries.tokens.size == 0) return;
  const std::size_t texts = queries.texts.size();
  Call::require(keys.texts.size() == texts && values.texts.size() == texts &&
                    values.tokens.rows() == keys.tokens.rows() &&
                    (given.back <= 0 || keys.longest == queries.longest),
                "queries, keys and values do not fit each other");
  if (keys.tokens.size == 0) {
    std::fill_n(out, queries.tokens.rows() * columns, 0.0F);
    return;
  }

  const Table bias(call.input<float>("score_bias"), texts, heads, queries.longest);
  Call::require(bias.empty() || bias.columns() >= keys.longest, "the bias does not fit the keys");
  // A mask that hides only padding is all zeros once that is left out.
  std::vector<bool> unbiased(texts);
  for (std::size_t text = 0; bias.is_shared_by_heads() && text < texts; ++text) {
    unbiased[text] = is_zero(bias.at(text), queries.texts[text].count, keys.texts[text].count);
  }
  const std::size_t positions = std::max(queries.longest, keys.longest);
  const Table cosines = rotary_table(call, "cosines", texts, positions);
  const Table sines = rotary_table(call, "sines", texts, positions);
  const std::size_t rotated = cosines.columns();
  Call::require(rotated == sines.columns() && rotated <= width && rotated % 2 == 0,
                "the rotary tables do not fit the heads");
  const auto* slopes = call.vector<float>("slopes", heads, true);
  const Head shared{.width = width,
                    .query_gain = call.vector<float>("query_gain", width, true),
                    .key_gain = call.vector<float>("key_gain", width, true),
                    .epsilon = given.epsilon,
                    .back = reach_of(given.back),
                    .ahead = reach_of(given.ahead),
                    .scale = given.scale,
                    .out_stride = columns};

  const std::vector<Chunk> chunks = chunks_of(queries, heads, call.threads);
  call.parallel(chunks.size() * heads, [&](std::size_t task) {
    const auto [text, first, end] = chunks[task / heads];
    const std::size_t head = task % heads;
    Head work = shared;
    work.first_query = first;
    work.end_query = end;
    work.key_count = keys.texts[text].count;
    work.queries = queries.at(text, head * stride);
    work.keys = keys.at(text, head / group * stride);
    work.values = values.at(text, head / group * stride);
    if (!unbiased[text]) work.bias = bias.at(text, head);
    work.rotary = {rotated, given.interleaved != 0, cosines.at(text), sines.at(text)};
    work.slope = slopes == nullptr ? 0 : slopes[head];
    work.out = out + (queries.texts[text].first * columns) + (head * width);
    work.scratch = scratch_floats(attention_scratch(work));
    call.kernels.attend(work);
    if (given.zero_nan != 0) zero_weights(work);
  });
}

}  // namespace ortune::kernels
