#include "graph/kernels/activation.h"

#include <algorithm>
#include <map>
#include <set>

namespace ortune {
namespace {

using fused::Activation;

/// A function's values at sample_points().
using Curve = std::vector<double>;

/// 1 and -1 come first.
const Curve& sample_points() {
  static const Curve points = [] {
    Curve all{1, -1, 0};
    for (int quarter = -32; quarter <= 120; ++quarter) {
      all.insert(all.end(), {std::exp2(quarter / 4.0), -std::exp2(quarter / 4.0)});
    }
    return all;
  }();
  return points;
}

/// Nothing for an operator that is no part of any activation function.
std::optional<double> compute(const Node& node, double a, double b) {
  if (node.domain == kMicrosoft && node.inputs.size() == 1) {
    if (node.op == "Gelu") return activate(Activation::gelu, a);
    if (node.op == "FastGelu") return activate(Activation::tanh_gelu, a);
    if (node.op == "QuickGelu") return activate(Activation::swish, a, node.real("alpha", 1.702F));
  }
  if (node.is("Gelu")) {
    const bool exact = node.text("approximate", "none") == "none";
    return activate(exact ? Activation::gelu : Activation::tanh_gelu, a);
  }
  if (node.is("Swish")) return activate(Activation::swish, a, node.real("alpha", 1));
  if (node.is("LeakyRelu")) return activate(Activation::leaky_relu, a, node.real("alpha", 0.01F));
  if (node.is("HardSigmoid")) {
    return std::clamp((node.real("alpha", 0.2F) * a) + node.real("beta", 0.5F), 0.0, 1.0);
  }
  if (!node.domain.empty() || !node.attributes.empty()) return std::nullopt;
  using Function = double (*)(double, double);
  static const std::map<std::string_view, Function> functions{
      {"Add", [](double x, double y) { return x + y; }},
      {"Sub", [](double x, double y) { return x - y; }},
      {"Mul", [](double x, double y) { return x * y; }},
      {"Div", [](double x, double y) { return x / y; }},
      {"Pow", [](double x, double y) { return std::pow(x, y); }},
      {"Neg", [](double x, double) { return -x; }},
      {"Reciprocal", [](double x, double) { return 1 / x; }},
      {"Exp", [](double x, double) { return std::exp(x); }},
      {"Log", [](double x, double) { return std::log(x); }},
      {"Erf", [](double x, double) { return std::erf(x); }},
      {"Tanh", [](double x, double) { return std::tanh(x); }},
      {"Sigmoid", [](double x, double) { return 1 / (1 + std::exp(-x)); }},
      {"Softplus", [](double x, double) { return std::log1p(std::exp(x)); }},
      {"Relu", [](double x, double) { return activate(Activation::relu, x); }},
      {"Max", [](double x, double y) { return std::max(x, y); }},
      {"Min", [](double x, double y) { return std::min(x, y); }},
      {"HardSwish", [](double x, double) { return activate(Activation::hard_swish, x); }},
      {"Mish", [](double x, double) { return activate(Activation::mish, x); }}};
  const auto found = functions.find(node.op);
  return found == functions.end() ? std::nullopt : std::optional(found->second(a, b));
}

/// The slope that the curve has if it is of this kind. Nothing for an implausible one.
std::optional<double> slope_of(Activation kind, const Curve& curve) {
  const auto within = [](double slope, double least, double most) {
    return slope >= least && slope <= most ? std::optional(slope) : std::nullopt;
  };
  switch (kind) {
    case Activation::swish: return within(std::log(curve[0] / (1 - curve[0])), 0.1, 10);
    case Activation::leaky_relu: return within(-curve[1], 1e-4, 0.9);
    case Activation::hard_sigmoid: return within(curve[0] - 0.5, 0.05, 0.45);
    default: return 0;
  }
}

std::optional<Activated> recognise(const Curve& curve) {
  for (int number = 1; number < fused::kActivations; ++number) {
    const auto kind = static_cast<Activation>(number);
    const auto slope = slope_of(kind, curve);
    if (slope && std::ranges::equal(curve, sample_points(), [&](double value, double x) {
          const double wanted = activate(kind, x, *slope);
          // A tiny margin from 0 or 1 is there to keep a logarithm or a quotient finite.
          const bool is_limit =
              wanted == 0 || (wanted == 1 && kind == Activation::sigmoid && x > 100);
          return std::abs(value - wanted) <=
                 (is_limit ? 1e-100 : 1e-6 * std::max(1.0, std::abs(wanted)));
        })) {
      return Activated{kind, static_cast<float>(*slope)};
    }
  }
  return std::nullopt;
}

/// The nodes that compute a function of one value, with constants as their only other operands.
class Formula {
 public:
  Formula(const Matcher& match, const std::string& argument)
      : match_(match), rank_(match.facts[argument].rank()), curves_{{argument, sample_points()}} {}

  /// Takes in one more node, and returns it; null if there is none.
  Node* grow() {
    for (const auto& [value, known] : curves_) {
      for (Node* user : match_.editor.consumers(value)) {
        if (inside_.contains(user)) continue;
        if (auto curve = curve_after(*user)) {
          inside_.insert(user);
          curves_[user->output()] = std::move(*curve);
          return user;
        }
      }
    }
    return nullptr;
  }

  /// Whether `result` is its only value that anything else needs.
  [[nodiscard]] bool gives_only(const std::string& result) const {
    const Editor& editor = match_.editor;
    return std::ranges::all_of(curves_, [&](const auto& each) {
      return each.first == result ||
             (!editor.is_output(each.first) &&
              std::ranges::all_of(editor.consumers(each.first),
                                  [&](const Node* user) { return inside_.contains(user); }));
    });
  }

  [[nodiscard]] const Curve& curve(const std::string& value) const { return curves_.at(value); }

 private:
  [[nodiscard]] std::optional<Curve> curve_of(const std::string& value) const {
    if (curves_.contains(value)) return curves_.at(value);
    const auto constant = match_.editor.constant(value);
    if (!constant || constant->size() != 1 || constant->type() == DataType::string ||
        std::ssize(constant->shape()) > std::max<std::int64_t>(rank_, 1)) {
      return std::nullopt;
    }
    return Curve(sample_points().size(), constant->to_doubles()[0]);
  }

  [[nodiscard]] std::optional<Curve> clipped(const Node& node) const {
    const auto limit = [&](std::size_t input, const char* attribute, float otherwise) {
      const std::string& given = node.input(input);
      return given.empty() ? node.real(attribute, otherwise) : match_.number(given);
    };
    const auto least = limit(1, "min", -INFINITY);
    const auto most = limit(2, "max", INFINITY);
    auto curve = curve_of(node.input());
    if (!curve || !least || !most) return std::nullopt;
    for (double& value : *curve) value = std::min(std::max(value, *least), *most);
    return curve;
  }

  [[nodiscard]] std::optional<Curve> curve_after(const Node& node) const {
    if (node.is("Clip")) return clipped(node);
    if (node.inputs.empty() || node.inputs.size() > 2 || node.outputs.size() != 1) return {};
    auto first = curve_of(node.inputs.front());
    const auto second = curve_of(node.inputs.back());
    if (!first || !second) return std::nullopt;
    for (std::size_t i = 0; i < first->size(); ++i) {
      const auto value = compute(node, (*first)[i], (*second)[i]);
      if (!value) return std::nullopt;
      (*first)[i] = *value;
    }
    return first;
  }

  const Matcher& match_;
  std::int64_t rank_;
  std::map<std::string, Curve> curves_;
  std::set<const Node*> inside_;
};

}  // namespace

std::optional<Activated> activation_after(const Matcher& match, const std::string& value) {
  constexpr int kMostNodes = 16;
  Formula formula(match, value);
  std::optional<Activated> longest;
  for (int count = 0; count < kMostNodes; ++count) {
    Node* node = formula.grow();
    if (node == nullptr) break;
    if (!formula.gives_only(node->output())) continue;
    if (const auto found = recognise(formula.curve(node->output()))) {
      longest = {found->kind, found->slope, node};
    }
  }
  return longest;
}

}  // namespace ortune
