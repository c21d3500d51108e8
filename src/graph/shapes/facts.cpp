#include "graph/shapes/facts.h"

#include <algorithm>
#include <numeric>

#include "graph/ops/rules.h"

namespace ortune {
namespace {

std::vector<Fact> infer(const ops::Inference& at) {
  const auto& rule = ops::of(at.node).shape;
  if (const auto* first = std::get_if<1>(&rule)) return {(*first)(at)};
  const auto* all = std::get_if<2>(&rule);
  return all != nullptr ? (*all)(at) : std::vector<Fact>();
}

bool is_plain_tensor(const Declaration& value) {
  return value.kind == ValueInfo::Kind::tensor && !value.optional;
}

}  // namespace

Fact fact_of(const Tensor& tensor) {
  Fact fact{.type = tensor.type(), .shape = sizes_of(tensor.shape())};
  if (tensor.shape().size() > 1 || tensor.size() > kMostElements) return fact;
  if (fact.type == DataType::int64) fact.elements = sizes_of(tensor.data<std::int64_t>());
  if (fact.type == DataType::int32) fact.elements = sizes_of(tensor.data<std::int32_t>());
  if (fact.type == DataType::boolean) {
    fact.elements.emplace();
    for (const std::byte each : tensor.bytes()) {
      fact.elements->push_back({each == std::byte() ? 0 : 1});
    }
  }
  return fact;
}

std::optional<Ints> Fact::numbers() const {
  if (!elements || !std::ranges::all_of(*elements, &Size::is_known)) return std::nullopt;
  Ints numbers(elements->size());
  std::ranges::transform(*elements, numbers.begin(), &Size::factor);
  return numbers;
}

Facts::Facts(const Editor& editor, Premise premise) : Facts(premise) {
  const Graph& graph = editor.graph();
  if (editor.outer() != nullptr) add_captured(editor, premise);
  for (const auto& [name, each] : graph.initializers) facts_[name] = fact_of(each.tensor);
  for (const std::string& name : graph.opaque_initializers) facts_[name] = {};
  add_inputs(editor, premise);
  add_nodes(editor);

  for (const auto& [name, fact] : facts_) settle(name);
  for (const Declaration& input : graph.inputs) note_origins(input.name);
  for (const Node& node : graph.nodes) {
    for (const std::string& name : node.inputs) note_origins(name);
    for (const std::string& name : node.outputs) note_origins(name);
  }
}

const Fact& Facts::operator[](const std::string& value) const {
  static const Fact kNothing;
  const auto found = facts_.find(value);
  return found == facts_.end() ? kNothing : found->second;
}

void Facts::set(const std::string& value, Fact fact) {
  if (!value.empty()) facts_[value] = std::move(fact);
}

std::vector<Fact> Facts::outputs_of(const Editor& editor, const Node& node) {
  for (const std::string& name : node.inputs) settle(name);
  const auto constant = node.is("Constant") ? editor.constant(node.output()) : std::nullopt;
  std::vector<Fact> outputs =
      constant ? std::vector{fact_of(*constant)} : infer({node, *this, symbols_, editor});
  outputs.resize(node.outputs.size());
  return outputs;
}

void Facts::settle(const std::string& value) {
  const auto found = facts_.find(value);
  if (found == facts_.end()) return;
  for (auto* sizes : {&found->second.shape, &found->second.elements}) {
    if (!*sizes) continue;
    for (Size& size : **sizes) size = symbols_.settled(size);
  }
}

void Facts::note_origins(const std::string& value) {
  const auto& shape = (*this)[value].shape;
  if (!shape) return;
  std::int64_t index = 0;
  for (const Size& size : *shape) origins_.try_emplace(size, Axis{value, index++});
}

void Facts::add_captured(const Editor& editor, Premise premise) {
  using Memo = std::map<Premise, Facts>;
  std::any& memo = editor.outer()->memo();
  if (!memo.has_value()) memo = Memo();
  const Facts& outer =
      std::any_cast<Memo&>(memo).try_emplace(premise, *editor.outer(), premise).first->second;
  symbols_ = outer.symbols_.nested();
  for (const Node& node : editor.graph().nodes) {
    for (const std::string& name : node.inputs) facts_[name] = outer[name];
    for (const std::string& name : captured_by(node)) facts_[name] = outer[name];
  }
}

void Facts::add_inputs(const Editor& editor, Premise premise) {
  const Sizes grid = symbols_.any_shape(2);
  for (const Declaration& input : editor.graph().inputs) {
    Fact& fact = facts_[input.name] = {};
    if (!is_plain_tensor(input)) continue;
    fact.type = input.type;
    // Nothing holds a scalar, or the inputs of a loop's body, to the declared shape.
    if (!input.shape || input.shape->empty() || editor.outer() != nullptr) continue;
    const std::vector<Dimension>& declared = *input.shape;
    const bool is_text = premise == Premise::texts && declared.size() == grid.size() &&
                         !editor.graph().initializers.contains(input.name);
    Sizes shape = is_text ? grid : symbols_.any_shape(declared.size());
    for (std::size_t i = 0; i < shape.size(); ++i) {
      if (const auto size = declared[i].size) shape[i] = {*size};
    }
    fact.shape = std::move(shape);
  }
}

void Facts::add_nodes(const Editor& editor) {
  std::unordered_map<std::string_view, DataType> noted;  // ONNX Runtime does check these.
  for (const Declaration& value : editor.graph().values) {
    if (is_plain_tensor(value)) noted[value.name] = value.type;
  }
  for (const Node& node : editor.graph().nodes) {
    std::vector<Fact> outputs = outputs_of(editor, node);
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = node.outputs[i];
      if (outputs[i].type == DataType::undefined && noted.contains(name)) {
        outputs[i].type = noted[name];
      }
      set(name, std::move(outputs[i]));
    }
  }
}

std::optional<std::size_t> axis_index(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

std::optional<Ints> list_of(const Facts& facts, const Node& node, std::string_view name) {
  if (const auto* list = node.find<Ints>(name)) return *list;
  return node.input(name).empty() ? Ints() : facts[node.input(name)].numbers();
}

std::optional<Ints> permutation_of(const Node& transpose, std::int64_t rank) {
  if (rank < 0) return std::nullopt;
  Ints reversed(static_cast<std::size_t>(rank));
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  const auto* given = transpose.find<Ints>("perm");
  if (given == nullptr) return reversed;
  return std::ranges::is_permutation(*given, reversed) ? std::optional(*given) : std::nullopt;
}

}  // namespace ortune
