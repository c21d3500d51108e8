#include "graph/kernels/tail.h"

#include <algorithm>

namespace ortune {

Tail::Tail(const FeatureMaps& maps, std::string value, Sizes extent, std::int64_t channels,
           const Node* first)
    : result(value),
      gain(channels, 1),
      shift(channels),
      maps_(maps),
      editor_(maps.match.editor),
      start_(std::move(value)),
      first_(first),
      extent_(std::move(extent)) {}

const Node* Tail::next() const {
  return first_ != nullptr && result == start_ ? first_ : editor_.sole_consumer(result);
}

/// Empty unless it is a constant that varies along the channels at most.
std::vector<double> Tail::by_channel(const std::string& value) const {
  const auto constant = editor_.constant(value, DataType::float32);
  if (!constant || constant->shape().size() > extent_.size() + 1) return {};
  const Shape& shape = constant->shape();
  if (constant->size() == 1) {
    return std::vector<double>(gain.size(),
                               constant->to_doubles()[0]);  // NOLINT(*-braced-init-list)
  }
  const bool fits = constant->size() == gain.size() && shape.size() >= extent_.size() &&
                    shape[shape.size() - extent_.size()] == std::ssize(gain);
  return fits ? constant->to_doubles() : std::vector<double>();
}

bool Tail::then(const std::vector<double>& factors, const std::vector<double>& terms) {
  // Folded into weights, a larger factor could overflow where the graph does not.
  const auto is_modest = [](double each) { return std::abs(each) < 1e12; };
  if (!std::ranges::all_of(factors, is_modest) || !std::ranges::all_of(terms, is_modest)) {
    return false;
  }
  for (std::size_t i = 0; i < gain.size(); ++i) {
    gain[i] = static_cast<float>(gain[i] * factors[i]);
    shift[i] = static_cast<float>((shift[i] * factors[i]) + terms[i]);
  }
  is_affine = true;
  return true;
}

bool Tail::take_batch_norm(const Node& node) {
  if (node.input() != result || node.outputs.size() != 1 || node.integer("training_mode", 0) != 0) {
    return false;
  }
  std::array<std::vector<double>, 4> operands;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const auto constant = editor_.constant(node.input(i + 1), DataType::float32, 1);
    if (!constant || constant->size() != gain.size()) return false;
    operands.at(i) = constant->to_doubles();
  }
  auto& [factors, terms, means, variances] = operands;
  for (std::size_t i = 0; i < gain.size(); ++i) {
    factors[i] /= std::sqrt(variances[i] + node.real("epsilon", 1e-5F));
    terms[i] -= means[i] * factors[i];
  }
  return then(factors, terms);
}

bool Tail::take_arithmetic(const Node& node) {
  if (!node.is_any({"Add", "Sub", "Mul", "Div"}) || !node.attributes.empty() ||
      (node.is_any({"Sub", "Div"}) && node.input() != result)) {
    return false;
  }
  std::vector<double> numbers = by_channel(other_input(node, result));
  if (numbers.empty()) return false;
  for (double& each : numbers) {
    if (node.is("Sub")) each = -each;
    if (node.is("Div")) each = 1 / each;
  }
  return node.is_any({"Mul", "Div"}) ? then(numbers, std::vector<double>(numbers.size()))
                                     : then(std::vector<double>(numbers.size(), 1), numbers);
}

Tail& Tail::take_affine() {
  while (const Node* node = next()) {
    if (node->is("BatchNormalization") ? !take_batch_norm(*node) : !take_arithmetic(*node)) break;
    result = node->output();
  }
  return *this;
}

bool Tail::take_residual() {
  const Node* sum = next();
  if (sum == nullptr || !sum->is("Add") || !sum->attributes.empty()) return false;
  // Only sizes that are proved equal rule out broadcasting.
  const FeatureMap* other = maps_.find(other_input(*sum, result));
  if (other == nullptr || !other->is_plain() || other->extent != extent_ ||
      other->channels() != std::ssize(gain)) {
    return false;
  }
  residual_ = other->pieces[0];
  result = sum->output();
  return true;
}

Tail& Tail::take_activation() {
  if (const auto found = activation_after(maps_.match, result)) {
    activated_ = *found;
    result = found->last->output();
  }
  return *this;
}

Tail& Tail::take_epilogue() {
  const bool first = take_residual();
  take_activation();
  residual_last_ = !first && take_residual();
  return *this;
}

void Tail::describe(Operands& operands, fused::Attributes& attributes) const {
  attributes.activation = static_cast<std::int64_t>(activated_.kind);
  attributes.slope = activated_.slope;
  if (!residual_) return;
  operands["residual"] = residual_->value;
  attributes.residual_start = residual_->start;
  attributes.residual_last = residual_last_ ? 1 : 0;
}

}  // namespace ortune
