#include "graph/kernels/masks.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "graph/ops/rules.h"
#include "graph/passes/fold.h"
#include "ortune/error.h"

namespace ortune {
namespace {

/// BERT's first exports hide a key with -10,000.
constexpr float kHidden = -9000;

/// A computed bias, for texts of these lengths. The first fills the batch.
class BiasSample {
 public:
  BiasSample(Tensor bias, Ints lengths)
      : bias_(std::move(bias)), shape_(bias_.shape()), lengths_(std::move(lengths)) {
    if (shape_.size() < 4) shape_.insert(shape_.begin(), 4 - shape_.size(), 1);
  }

  [[nodiscard]] bool is_sound() const {
    const auto fits = [&](std::size_t axis, std::int64_t size) {
      return shape_[axis] == 1 || shape_[axis] == size;
    };
    return bias_.type() == DataType::float32 && shape_.size() == 4 && bias_.size() > 0 &&
           fits(0, std::ssize(lengths_)) && fits(2, lengths_[0]) && shape_[3] == lengths_[0];
  }

  /// The only kind that it can be.
  [[nodiscard]] MaskKind guess() const {
    const std::int64_t last = lengths_[0] - 1;
    const auto seen_by = [&](std::int64_t query) {
      const auto keys = row(0, 0, query);
      return std::ranges::count_if(keys, [&](float each) { return each - keys[query] > kHidden; });
    };
    const std::int64_t back = seen_by(last);
    const std::int64_t ahead = seen_by(0);
    MaskKind kind{back > last ? 0 : back, ahead > last ? 0 : ahead};
    for (std::int64_t head = 0; back > 1 && head < shape_[1]; ++head) {
      const auto keys = row(0, head, last);
      kind.slopes.push_back((keys[last] - keys[last + 1 - back]) / static_cast<float>(back - 1));
    }
    if (std::ranges::count(kind.slopes, 0) == std::ssize(kind.slopes)) kind.slopes.clear();
    return kind;
  }

  [[nodiscard]] bool is(const MaskKind& kind) const {
    for (std::int64_t text = 0; text < std::ssize(lengths_); ++text) {
      for (std::int64_t head = 0; head < shape_[1]; ++head) {
        const float slope = kind.slopes.empty() ? 0 : kind.slopes[head % kind.slopes.size()];
        for (std::int64_t query = 0; query < lengths_[text]; ++query) {
          if (!row_is(row(text, head, query), query, lengths_[text], kind, slope)) return false;
        }
      }
    }
    return true;
  }

 private:
  [[nodiscard]] std::span<const float> row(std::int64_t text, std::int64_t head,
                                           std::int64_t query) const {
    const std::int64_t index =
        (((text % shape_[0] * shape_[1]) + head) * shape_[2]) + (query % shape_[2]);
    return bias_.data<float>().subspan(index * shape_[3], shape_[3]);
  }

  /// The softmax cancels whatever a whole row has in common.
  static bool row_is(std::span<const float> keys, std::int64_t query, std::int64_t length,
                     const MaskKind& kind, float slope) {
    const float own = keys[query];
    for (std::int64_t key = 0; key < std::ssize(keys); ++key) {
      const bool seen = key < length && (kind.back == 0 || query - key < kind.back) &&
                        (kind.ahead == 0 || key - query < kind.ahead);
      const float wanted = -slope * static_cast<float>(std::abs(query - key));
      const float given = keys[key] - own;
      const float rounding = 1e-6F * (std::abs(wanted) + std::abs(own));
      if (!(seen ? std::abs(given - wanted) <= rounding : given <= kHidden)) return false;
    }
    return own > kHidden;
  }

  Tensor bias_;
  Shape shape_;
  Ints lengths_;
};

/// What a value holds of the tokens' positions.
enum class Distance : std::uint8_t { none, in_tokens, scaled };

/// The nodes that compute a bias from the mask and the sizes of the batch, as a model of their own.
class BiasModel {
 public:
  BiasModel(const Matcher& match, const std::string& mask)
      : match_(match), mask_(mask), grid_(match.facts[mask].shape.value_or(Sizes())) {
    model_.ir_version = match.editor.document().ir_version;
    model_.opsets = {{"", match.editor.document().opset()}};
  }

  /// Returns false if the bias depends on anything else.
  bool extract(const std::string& bias) {
    model_.graph.outputs = {{{.name = bias}}};
    return grid_.size() == 2 && match_.editor.producer(bias) != nullptr && take(bias);
  }

  /// The longest distance that the nodes could treat specially.
  [[nodiscard]] std::int64_t reach() const { return std::max(longest_table_, sum_of_numbers_); }
  [[nodiscard]] std::int64_t longest_table() const { return longest_table_; }

  /// Nothing if the nodes fail on such a batch. A size that the graph fixes is kept.
  [[nodiscard]] std::optional<BiasSample> sample(Ints lengths, const Evaluator& evaluate) const
      try {
    if (grid_[0].is_known()) lengths.resize(grid_[0].factor, 1);
    if (grid_[1].is_known()) lengths[0] = grid_[1].factor;
    for (std::int64_t& each : lengths) each = std::min(each, lengths[0]);
    Tensors inputs;
    for (const Declaration& input : model_.graph.inputs) {
      inputs.push_back(
          {input.name, input.name == mask_ ? mask_for(lengths) : sizes_for(input.name, lengths)});
    }
    BiasSample result(evaluate(model_, inputs).at(0).tensor, lengths);
    return result.is_sound() ? std::optional(std::move(result)) : std::nullopt;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::cancelled) throw;
    return std::nullopt;
  }

 private:
  bool take(const std::string& value) {
    if (value.empty() || !taken_.insert(value).second) return true;
    const Fact& fact = match_.facts[value];
    if (const auto constant = match_.editor.constant(value)) {
      model_.graph.initializers[value] = {*constant};
      note_sizes(*constant);
      if (constant->size() > kMostElements && constant->type() == DataType::int64) {
        distances_[value] = Distance::in_tokens;
      }
      return true;
    }
    if (value == mask_ || is_of_grid(fact)) {
      model_.graph.inputs.push_back({{.name = value, .type = fact.type}});
      return fact.type == DataType::int64 || fact.type == DataType::int32;
    }
    const Node* node = match_.editor.producer(value);
    if (node == nullptr || !is_pure(*node) ||
        !std::ranges::all_of(node->inputs, [&](const std::string& each) { return take(each); })) {
      return false;
    }
    if (const auto* fill = node->find<Tensor>("value")) note_sizes(*fill);
    taken_.insert(node->outputs.begin(), node->outputs.end());
    model_.graph.nodes.push_back(*node);
    return follow_distances(*node);
  }

  /// Returns false for a threshold on a scaled distance, which may lie beyond reach().
  bool follow_distances(const Node& node) {
    Distance most = node.is_any({"Range", "CumSum"}) ? Distance::in_tokens : Distance::none;
    const bool looks_up = node.is_any({"Gather", "GatherND", "GatherElements"});
    for (std::size_t i = 0; i < (looks_up ? 1 : node.inputs.size()); ++i) {
      most = std::max(most, distances_[node.inputs[i]]);
    }
    if (most == Distance::none || node.is("Shape")) return true;
    const bool compares = match_.facts[node.output()].type == DataType::boolean;
    if (most == Distance::scaled && (compares || node.is_any({"Clip", "Min", "Max", "Relu"}))) {
      return false;
    }
    if (compares) return true;
    if (node.is_any({"Mul", "Div", "Mod", "Pow", "Sqrt", "Log", "Exp", "MatMul"})) {
      most = Distance::scaled;
    }
    for (const std::string& output : node.outputs) distances_[output] = most;
    return true;
  }

  /// Whether it is a list of sizes that follow from those of the mask.
  [[nodiscard]] bool is_of_grid(const Fact& fact) const {
    return fact.type == DataType::int64 && fact.elements &&
           std::ranges::all_of(*fact.elements, [&](const Size& size) {
             return size.is_known() || size == grid_[0] || size == grid_[1];
           });
  }

  /// Larger numbers mean "to the end" or "hidden".
  void note_sizes(const Tensor& constant) {
    for (const std::int64_t size : constant.shape()) {
      longest_table_ = std::max(longest_table_, size);
    }
    if (constant.size() > kMostElements || constant.type() == DataType::string) return;
    const double limit = is_floating(constant.type()) ? -double{kHidden} : INT32_MAX;
    double largest = 0;
    for (const double each : constant.to_doubles()) {
      if (std::abs(each) < limit) largest = std::max(largest, std::abs(each));
    }
    sum_of_numbers_ += static_cast<std::int64_t>(std::ceil(largest));
  }

  [[nodiscard]] Tensor mask_for(const Ints& lengths) const {
    Ints ones;
    for (const std::int64_t length : lengths) {
      ones.insert(ones.end(), length, 1);
      ones.insert(ones.end(), lengths[0] - length, 0);
    }
    const Shape shape{std::ssize(lengths), lengths[0]};
    return match_.facts[mask_].type == DataType::int64
               ? tensor_of(ones, shape)
               : tensor_of(std::vector<std::int32_t>(ones.begin(), ones.end()), shape);
  }

  [[nodiscard]] Tensor sizes_for(const std::string& value, const Ints& lengths) const {
    const Fact& fact = match_.facts[value];
    Ints numbers;
    for (const Size& size : fact.elements.value_or(Sizes())) {
      const std::int64_t dynamic = size == grid_[0] ? std::ssize(lengths) : lengths[0];
      numbers.push_back(size.is_known() ? size.factor : dynamic);
    }
    return tensor_of(numbers, fact.rank() == 0 ? Shape() : Shape{std::ssize(numbers)});
  }

  const Matcher& match_;
  const std::string& mask_;
  Sizes grid_;
  Document model_;
  std::set<std::string> taken_;
  std::map<std::string, Distance> distances_;
  std::int64_t longest_table_ = 16;
  std::int64_t sum_of_numbers_ = 0;
};

}  // namespace

std::optional<MaskKind> mask_kind(const Matcher& match, const std::string& bias,
                                  const std::string& mask, const Evaluator& evaluate) {
  constexpr std::int64_t kMostScores = std::int64_t{1} << 25U;
  BiasModel model(match, mask);
  if (!model.extract(bias)) return std::nullopt;
  const auto padded = model.sample({11, 6, 1}, evaluate);
  if (!padded || !padded->is(padded->guess())) return std::nullopt;
  const auto heads = std::max<std::int64_t>(1, std::ssize(padded->guess().slopes));
  if (model.reach() > kMostScores / heads / model.reach()) return std::nullopt;
  auto longest = model.sample({model.reach() + 3}, evaluate);
  // A mask that is cut from a table has no longer form.
  if (!longest) longest = model.sample({model.longest_table()}, evaluate);
  if (!longest) return std::nullopt;
  const MaskKind kind = longest->guess();
  return longest->is(kind) && padded->is(kind) ? std::optional(kind) : std::nullopt;
}

}  // namespace ortune
