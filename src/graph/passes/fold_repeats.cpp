#include <map>

#include "base/strings.h"
#include "graph/passes/fold.h"

namespace ortune {
namespace {

using Key = std::vector<std::string>;

template <class T>
std::string text_for(const std::vector<T>& values) {
  return std::string(text_of(std::as_bytes(std::span(values))));
}

/// Equal for equal tensors; empty for a large one, or for strings.
std::string text_for(const Tensor& tensor) {
  constexpr std::size_t kMostBytes = 128;
  if (tensor.type() == DataType::string || tensor.bytes().size() > kMostBytes) return {};
  return std::string(to_string(tensor.type())) + to_string(tensor.shape()) +
         std::string(text_of(tensor.bytes()));
}

std::string text_for(const Attribute& value) {
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return text_for(Ints{*integer});
  if (const auto* real = std::get_if<float>(&value)) return text_for(std::vector{*real});
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* integers = std::get_if<Ints>(&value)) return text_for(*integers);
  const auto* tensor = std::get_if<Tensor>(&value);
  return tensor != nullptr ? text_for(*tensor) : std::string();
}

/// Equal for nodes that give the same value; empty if that cannot be told.
Key key_of(const Editor& editor, const Node& node) {
  Key key{node.op, std::to_string(node.inputs.size())};
  for (const std::string& name : node.inputs) {
    const auto constant = editor.constant(name);
    const std::string content = constant ? text_for(*constant) : std::string();
    key.push_back(content.empty() ? "%" + name : content);
  }
  for (const auto& [name, value] : node.attributes) {
    key.push_back(name);
    if (key.emplace_back(text_for(value)).empty()) return {};
  }
  return key;
}

}  // namespace

bool merge_repeats(Matcher& match) {
  std::map<Key, std::string> by_work;
  std::map<std::tuple<DataType, std::int64_t, Sizes>, std::string> by_elements;
  bool changed = false;
  for (Node* node : match.editor.nodes()) {
    if (!is_pure(*node) || node->outputs.size() != 1 || ops::of(*node).is(ops::kNotFolded)) {
      continue;
    }
    std::string first = node->output();
    std::string* holder = nullptr;
    if (const Fact& fact = match.facts[first]; fact.elements) {
      holder =
          &by_elements.try_emplace({fact.type, fact.rank(), *fact.elements}, first).first->second;
      first = *holder;
    }
    if (Key key = key_of(match.editor, *node); !key.empty()) {
      first = by_work.try_emplace(std::move(key), first).first->second;
    }
    if (holder != nullptr) *holder = first;  // This node may be about to go.
    if (first == node->output()) continue;
    match.editor.bypass(*node, first);
    changed = true;
  }
  return changed;
}

}  // namespace ortune
