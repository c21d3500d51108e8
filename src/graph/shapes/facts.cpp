#include "graph/shapes/facts.h"

#include <algorithm>
#include <numeric>

#include "graph/shapes/rules.h"

namespace ortune {
namespace {

template <class T>
Sizes sizes_of(std::span<const T> numbers) {
  Sizes sizes(numbers.size());
  std::ranges::transform(numbers, sizes.begin(), [](std::int64_t each) { return Size{each}; });
  return sizes;
}

Fact fact_of(const Tensor& tensor) {
  Fact fact{.type = tensor.type(), .shape = sizes_of(std::span(tensor.shape()))};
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

bool is_plain_tensor(const Declaration& value) {
  return value.kind == ValueInfo::Kind::tensor && !value.optional;
}

/// Of an exporter's note, only the type and the rank are believed.
void complete(Fact& fact, const Declaration& noted, Symbols& symbols) {
  if (!is_plain_tensor(noted)) return;
  if (fact.type == DataType::undefined) fact.type = noted.type;
  // Some tools write an empty shape for one that they do not know.
  if (!fact.shape && noted.shape && !noted.shape->empty()) {
    fact.shape = any_shape(symbols, noted.shape->size());
  }
}

}  // namespace

std::optional<Ints> Fact::numbers() const {
  if (!elements || !std::ranges::all_of(*elements, &Size::is_known)) return std::nullopt;
  Ints numbers(elements->size());
  std::ranges::transform(*elements, numbers.begin(), &Size::factor);
  return numbers;
}

Facts::Facts(const Editor& editor) {
  add_scope(editor);
  while (symbols_.restart()) {
    facts_.clear();
    origins_.clear();
    add_scope(editor);
  }
}

const Fact& Facts::operator[](const std::string& value) const {
  static const Fact kNothing;
  const auto found = facts_.find(value);
  return found == facts_.end() ? kNothing : found->second;
}

void Facts::set(const std::string& value, Fact fact) {
  if (value.empty()) return;
  if (fact.shape) {
    std::int64_t index = 0;
    for (const Size& size : *fact.shape) origins_.try_emplace(size, Axis{value, index++});
  }
  facts_[value] = std::move(fact);
}

void Facts::add_inputs(const Editor& editor) {
  for (const Declaration& input : editor.graph().inputs) {
    Fact fact{.type = is_plain_tensor(input) ? input.type : DataType::undefined};
    // Nothing holds the inputs of a loop's body to their declared shapes.
    if (is_plain_tensor(input) && input.shape && editor.outer() == nullptr) {
      fact.shape.emplace();
      for (const Dimension& each : *input.shape) {
        fact.shape->push_back(each.size ? Size{*each.size} : symbols_.declared(each.name));
      }
    }
    set(input.name, std::move(fact));
  }
}

void Facts::add_scope(const Editor& editor) {
  if (editor.outer() != nullptr) add_scope(*editor.outer());
  origins_.clear();  // An outer value may be one that depends on this scope.
  const Graph& graph = editor.graph();
  for (const auto& [name, initializer] : graph.initializers) set(name, fact_of(initializer.tensor));
  for (const std::string& name : graph.opaque_initializers) set(name, {});
  add_inputs(editor);

  std::unordered_map<std::string_view, const Declaration*> noted;
  for (const Declaration& value : graph.values) noted[value.name] = &value;
  for (const Node& node : graph.nodes) {
    const auto constant = node.is("Constant") ? editor.constant(node.output()) : std::nullopt;
    std::vector<Fact> outputs =
        constant ? std::vector{fact_of(*constant)} : infer({node, *this, symbols_});
    outputs.resize(node.outputs.size());
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      const auto found = noted.find(node.outputs[i]);
      if (found != noted.end()) complete(outputs[i], *found->second, symbols_);
      set(node.outputs[i], std::move(outputs[i]));
    }
  }
}

std::optional<std::size_t> axis_index(std::int64_t axis, std::int64_t rank) {
  if (axis < -rank || axis >= rank) return std::nullopt;
  return static_cast<std::size_t>(axis < 0 ? axis + rank : axis);
}

std::optional<Ints> list_of(const Facts& facts, const Node& node, std::string_view attribute,
                            std::size_t input) {
  if (const auto* list = node.find<Ints>(attribute)) return *list;
  return node.input(input).empty() ? Ints() : facts[node.input(input)].numbers();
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
