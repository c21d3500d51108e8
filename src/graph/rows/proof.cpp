#include "graph/rows/proof.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>

#include "graph/ops/rules.h"

// The proof is by induction over the nodes: every value must have one of three kinds of Dependence.
// No size then depends on the rows' content, and only sizes with the symbol `rows_` on their count.

namespace ortune {
namespace {

using ops::Axes;
using ops::Inference;
using ops::kMixed;
using ops::Labels;

struct Dependence {
  enum class On {
    nothing,  ///< The value is the same whatever rows the call has.
    count,    ///< A list of sizes, some of which are multiples of the number of rows.
    rows,     ///< `axis` is laid out as `[outer, rows, the part of one row]`.
  };

  On on = On::nothing;
  std::size_t axis = 0;
  Size outer;
};

using On = Dependence::On;

/// Why a node ends the proof; null if it does not.
using Obstacle = const char*;
constexpr Obstacle kMixesRows = "may work across rows";
constexpr Obstacle kNoRule = "is not known to keep rows apart";
constexpr Obstacle kCountsRows = "depends on the number of rows";

bool draws_numbers(const Node& node, const Facts& facts) {
  const auto in_subgraph = [&](const Subgraph& each) {
    return std::ranges::any_of(each.graph.nodes,
                               [&](const Node& inner) { return draws_numbers(inner, facts); });
  };
  if (!ops::of(node).is(ops::kRandom)) return std::ranges::any_of(node.subgraphs, in_subgraph);
  const auto mode = ops::of(node).find_input("training_mode");
  return !mode || (!node.input(*mode).empty() && facts[node.input(*mode)].numbers() != Ints{0});
}

/// An input as a node's Axes see it.
struct Operand {
  Dependence dependence;
  Sizes shape;
  Labels labels;
};

/// What the labels tell of an output's shape, for an operator that has no shape rule.
Sizes shape_by_labels(const Labels& labels, const std::vector<Operand>& operands, bool broadcasts,
                      Symbols& symbols) {
  Sizes shape;
  for (const int label : labels) {
    std::optional<Size> size;
    for (const Operand& operand : operands) {
      const auto found = std::ranges::find(operand.labels, label);
      if (label == kMixed || found == operand.labels.end()) continue;
      const Size& own = operand.shape[found - operand.labels.begin()];
      size = size && broadcasts ? symbols.broadcast(*size, own) : own;
    }
    shape.push_back(size ? *size : symbols.any_size());
  }
  return shape;
}

class RowProof {
 public:
  RowProof(const Editor& editor, std::span<const ValueInfo> inputs) : editor_(editor) {
    for (const auto& [name, initializer] : editor.graph().initializers) {
      facts_.set(name, fact_of(initializer.tensor));
    }
    for (const ValueInfo& input : inputs) add_input(input);
  }

  std::string run() {
    if (!obstacle_.empty()) return obstacle_;
    for (const Node* node : editor_.nodes()) {
      if (const Obstacle found = follow(*node)) {
        return fmt::format("the {} that gives `{}` {}", node->op, node->output(), found);
      }
    }
    for (const Declaration& output : editor_.graph().outputs) {
      const Dependence found = dependence(output.name);
      if (found.on != On::rows || found.axis != 0 || shape_of(output.name)[0] != rows_) {
        return fmt::format("the output `{}` does not have one row for each row of the inputs",
                           output.name);
      }
    }
    return {};
  }

 private:
  void add_input(const ValueInfo& input) {
    if (input.kind != ValueInfo::Kind::tensor || !input.shape) {
      facts_.set(input.name, {});
      return;
    }
    Sizes shape;
    for (const Dimension& each : *input.shape) {
      const Size open = shape.empty() ? rows_ : facts_.symbols().any_size();
      shape.push_back(each.size ? Size{*each.size} : open);
    }
    if (counts_rows(shape)) {
      values_[input.name] = {On::rows};
      if (input.optional) {
        obstacle_ = fmt::format("the input `{}` has a default with rows of its own", input.name);
      }
    }
    facts_.set(input.name, {input.type, std::move(shape)});
  }

  [[nodiscard]] Dependence dependence(const std::string& value) const {
    const auto found = values_.find(value);
    return found == values_.end() ? Dependence() : found->second;
  }

  [[nodiscard]] Sizes shape_of(const std::string& value) const {
    return facts_[value].shape.value_or(Sizes());
  }

  [[nodiscard]] bool counts_rows(const Size& size) const {
    return std::ranges::count(size.symbols, rows_.symbols[0]) > 0;
  }

  [[nodiscard]] bool counts_rows(const Sizes& sizes) const {
    return std::ranges::any_of(sizes, [&](const Size& each) { return counts_rows(each); });
  }

  /// Nothing unless the number of rows is a factor of just one of `sizes`, once.
  [[nodiscard]] std::optional<std::size_t> axis_of_rows(const Sizes& sizes) const {
    std::optional<std::size_t> axis;
    for (std::size_t i = 0; i < sizes.size(); ++i) {
      const auto times = std::ranges::count(sizes[i].symbols, rows_.symbols[0]);
      if (times == 0) continue;
      if (axis || times > 1) return std::nullopt;
      axis = i;
    }
    return axis;
  }

  std::optional<Size> exact_quotient(const Size& a, const Size& b) {
    const Size quotient = facts_.symbols().quotient(a, b);
    return facts_.symbols().product(quotient, b) == a ? std::optional(quotient) : std::nullopt;
  }

  Obstacle follow(const Node& node) {
    if (draws_numbers(node, facts_)) return "draws random numbers";
    const auto any_of = [&](const std::vector<std::string>& values, On kind) {
      return std::ranges::any_of(values,
                                 [&](const auto& each) { return dependence(each).on == kind; });
    };
    if (const auto captured = captured_by(node);
        any_of(captured, On::rows) || any_of(captured, On::count)) {
      return kNoRule;
    }
    const Inference at{node, facts_, facts_.symbols(), editor_};
    std::vector<Fact> outputs = facts_.outputs_of(editor_, node);
    if (outputs.empty()) return nullptr;

    // CastLike reads only the type of its second input.
    const auto read = node.is("CastLike") ? std::vector{node.input()} : node.inputs;
    const bool has_rows = any_of(read, On::rows);
    const bool has_count = any_of(read, On::count);
    Obstacle obstacle = nullptr;
    if (node.is("Shape") || (has_count && !has_rows && outputs[0].elements)) {
      obstacle = follow_sizes(node, outputs[0]);
    } else if (has_rows && node.is_any({"Flatten", "Reshape"})) {
      obstacle = follow_reshape(node, outputs[0]);
    } else {
      obstacle = follow_axes(at, read, outputs);
      if (!has_rows && !has_count) obstacle = nullptr;
    }
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      facts_.set(node.outputs[i], std::move(outputs[i]));
    }
    return obstacle;
  }

  /// Arithmetic on sizes may multiply the number of rows or cancel it, and do nothing else with it.
  Obstacle follow_sizes(const Node& node, const Fact& result) {
    const Sizes elements = result.elements.value_or(Sizes());
    std::vector<int> known;
    std::vector<Sizes> operands;
    for (const std::string& input : node.inputs) {
      operands.push_back(facts_[input].elements.value_or(Sizes()));
      for (const Size& each : operands.back()) {
        known.insert(known.end(), each.symbols.begin(), each.symbols.end());
      }
    }
    const auto is_new = [&](int symbol) { return std::ranges::count(known, symbol) == 0; };
    for (std::size_t i = 0; !node.is_any({"Concat", "Shape"}) && i < elements.size(); ++i) {
      const bool from_count = std::ranges::any_of(operands, [&](const Sizes& list) {
        return !list.empty() && counts_rows(list[i % list.size()]);
      });
      if ((from_count && std::ranges::any_of(elements[i].symbols, is_new)) ||
          (counts_rows(elements[i]) && !elements[i].is_never_negative())) {
        return kCountsRows;
      }
    }
    if (counts_rows(elements)) values_[node.output()] = {On::count};
    return nullptr;
  }

  /// A row stays whole if the new axes before the rows' own take up no part of it.
  Obstacle follow_reshape(const Node& node, const Fact& result) {
    const Dependence from = dependence(node.input());
    if (from.on != On::rows || dependence(node.input(1)).on == On::rows) return kMixesRows;
    const Sizes shape = result.shape.value_or(Sizes());
    const auto axis = axis_of_rows(shape);
    if (!axis) return kMixesRows;
    Symbols& symbols = facts_.symbols();
    const Sizes before = shape_of(node.input());
    const Size repeats = symbols.product(symbols.product(std::span(before).first(from.axis)),
                                         symbols.settled(from.outer));
    const auto outer = exact_quotient(repeats, symbols.product(std::span(shape).first(*axis)));
    if (!outer || !exact_quotient(shape[*axis], symbols.product(*outer, rows_))) {
      return kMixesRows;
    }
    values_[node.output()] = {On::rows, *axis, *outer};
    return nullptr;
  }

  /// Nothing if a rank is not what the labels need.
  [[nodiscard]] std::optional<std::vector<Operand>> operands_of(
      const Inference& at, const std::vector<std::string>& read, const Axes& axes) const {
    std::vector<Operand> operands;
    for (std::size_t i = 0; i < read.size(); ++i) {
      if (read[i].empty()) continue;
      Operand operand{dependence(read[i]), shape_of(read[i])};
      if (i < axes.inputs.size()) operand.labels = axes.inputs[i];
      if (i == axes.target && operand.dependence.on != On::rows) {
        // It counts as a tensor of that shape, all of whose elements are the same.
        operand.shape = at.list(i).value_or(Sizes());
        if (const auto axis = axis_of_rows(operand.shape)) operand.dependence = {On::rows, *axis};
      } else if (i == axes.target) {
        operand.labels.clear();
      } else if (i == axes.sizes && operand.dependence.on == On::count &&
                 !counts_rows(axes.changes)) {
        operand.dependence = {};
      }
      if (!operand.labels.empty() && operand.labels.size() != operand.shape.size()) {
        return std::nullopt;
      }
      operand.labels.resize(operand.shape.size(), kMixed);
      operands.push_back(std::move(operand));
    }
    return operands;
  }

  /// Whether `operand` has nothing along the axis of `leader`'s rows but those same rows.
  static bool lines_up(const Operand& operand, const Operand& leader, bool broadcasts) {
    const std::size_t axis = leader.dependence.axis;
    const auto found = std::ranges::find(operand.labels, leader.labels[axis]);
    if (found == operand.labels.end()) return operand.dependence.on == On::nothing;
    const auto own = static_cast<std::size_t>(found - operand.labels.begin());
    if (operand.dependence.on == On::nothing) return broadcasts && operand.shape[own].is(1);
    return operand.dependence.axis == own && operand.shape[own] == leader.shape[axis] &&
           operand.dependence.outer == leader.dependence.outer;
  }

  Obstacle follow_axes(const Inference& at, const std::vector<std::string>& read,
                       std::vector<Fact>& outputs) {
    const auto rule = ops::of(at.node).axes;
    const auto axes = rule != nullptr && at.rank() >= 0 ? rule(at) : std::nullopt;
    const auto operands = axes ? operands_of(at, read, *axes) : std::nullopt;
    if (!axes || !operands) return kNoRule;
    for (std::size_t i = 0; i < std::min(outputs.size(), axes->outputs.size()); ++i) {
      // A shape to repeat or broadcast to is not an operand whose sizes can be copied.
      if (outputs[i].shape || axes->target) continue;
      outputs[i].shape = shape_by_labels(axes->outputs[i], *operands, axes->broadcasts, at.symbols);
    }
    const auto kind = [](const Operand& each) { return each.dependence.on; };
    if (std::ranges::count(*operands, On::count, kind) > 0) return kCountsRows;
    const auto leader = std::ranges::find(*operands, On::rows, kind);
    if (leader == operands->end()) return kNoRule;
    const auto fits = [&](const Operand& each) {
      return lines_up(each, *leader, axes->broadcasts);
    };
    if (leader->labels[leader->dependence.axis] == kMixed ||
        !std::ranges::all_of(*operands, fits) ||
        (at.node.is("Tile") && std::ranges::count(*operands, On::rows, kind) > 1)) {
      return kMixesRows;
    }
    return pass_rows_on(at.node, *axes, *leader, outputs);
  }

  Obstacle pass_rows_on(const Node& node, const Axes& axes, const Operand& leader,
                        std::vector<Fact>& outputs) {
    const Dependence& from = leader.dependence;
    for (std::size_t i = 0; i < node.outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (name.empty() || (editor_.consumers(name).empty() && !editor_.is_output(name))) continue;
      auto& shape = outputs[i].shape;
      if (i >= axes.outputs.size() || !shape || shape->size() != axes.outputs[i].size()) {
        return kNoRule;
      }
      const Labels& labels = axes.outputs[i];
      const auto axis = static_cast<std::size_t>(
          std::ranges::find(labels, leader.labels[from.axis]) - labels.begin());
      if (axis < labels.size()) (*shape)[axis] = leader.shape[from.axis];
      if (axis_of_rows(*shape) != axis) return kMixesRows;
      outputs[i].elements.reset();
      values_[name] = {On::rows, axis, from.outer};
    }
    return nullptr;
  }

  const Editor& editor_;
  Facts facts_{Premise::nothing_empty};
  Size rows_ = facts_.symbols().any_size();
  std::unordered_map<std::string, Dependence> values_;  ///< Those that depend on anything.
  std::string obstacle_;
};

}  // namespace

std::string why_rows_may_mix(Document document, std::span<const ValueInfo> inputs) {
  std::string obstacle;
  edit_main(document, [&](const Editor& editor) { obstacle = RowProof(editor, inputs).run(); });
  return obstacle;
}

}  // namespace ortune
