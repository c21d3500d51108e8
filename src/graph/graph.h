#pragma once

#include <cstdint>
#include <initializer_list>
#include <list>
#include <map>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "ortune/graph_info.h"
#include "ortune/tensor.h"

// An ONNX graph as plain data. Each `rest` is the serialised remainder of a message: whatever no
// rewrite reads, fields from newer schemas included. It is written back as it came.

namespace ortune {

inline constexpr const char* kMicrosoft = "com.microsoft";

using Ints = std::vector<std::int64_t>;

/// An attribute of a kind that no rewrite reads.
struct OpaqueAttribute {
  std::string rest;
};

using Attribute = std::variant<std::int64_t, float, std::string, Ints, std::vector<float>, Tensor,
                               OpaqueAttribute>;
using Attributes = std::map<std::string, Attribute, std::less<>>;

struct Subgraph;

struct Node {
  [[nodiscard]] bool is(std::string_view wanted, std::string_view in = {}) const {
    return op == wanted && domain == in;
  }
  /// Whether it is one of these standard operators.
  [[nodiscard]] bool is_any(std::initializer_list<std::string_view> wanted) const;

  /// Empty for one that is left out.
  [[nodiscard]] const std::string& input(std::size_t index = 0) const;
  /// An input by its name in the operator's row in graph/ops.
  [[nodiscard]] const std::string& input(std::string_view operand) const;
  [[nodiscard]] std::size_t position(std::string_view operand) const;
  [[nodiscard]] const std::string& output(std::size_t index = 0) const;

  /// Null if the attribute is absent, or of another type.
  template <class T>
  [[nodiscard]] const T* find(std::string_view attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  [[nodiscard]] std::int64_t integer(std::string_view attribute, std::int64_t otherwise) const;
  [[nodiscard]] float real(std::string_view attribute, float otherwise) const;
  [[nodiscard]] std::string text(std::string_view attribute, const char* otherwise) const;

  std::string op;
  std::string domain;  ///< Empty for the standard one.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::vector<Subgraph> subgraphs;
  std::string name;
  bool narrow = false;  ///< Its int8 weights are known not to saturate; see ops::kMaySaturate.
  std::string rest;
};

/// The doc string that stores Node::narrow. Exported graphs hold it, so it must not change.
inline constexpr std::string_view kNarrowNote = "Its weights fit sums of 16 bits.";

/// A value's declaration. Its type and shape are written back only for a plain tensor; a type of
/// `undefined` leaves both to the runtime.
struct Declaration : ValueInfo {
  std::string rest;
};

struct Initializer {
  Tensor tensor;  ///< Shared between copies of a graph, so replace it and never write to it.
  std::string rest;
};

struct Graph {
  std::string name;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  std::vector<Declaration> values;  ///< What the exporter noted of the other values.
  std::map<std::string, Initializer, std::less<>> initializers;
  /// Initializers that stay in `rest`: sparse ones, and those of unknown types.
  std::vector<std::string> opaque_initializers;
  std::list<Node> nodes;
  std::string rest;
};

struct Subgraph {
  std::string attribute;
  Graph graph;
  bool listed = false;  ///< The attribute is a list of graphs.
};

/// The values of enclosing scopes that the subgraphs of `node` use, sorted.
std::vector<std::string> captured_by(const Node& node);

/// A tensor that owns a copy of `values`.
template <class T>
Tensor tensor_of(const std::vector<T>& values, Shape shape) {
  const auto owned = std::make_shared<const std::vector<T>>(values);
  return Tensor::view(kDataTypeOf<T>, std::move(shape), std::as_bytes(std::span(*owned)), owned);
}

/// The same with one axis.
template <class T>
Tensor tensor_of(const std::vector<T>& values) {
  return tensor_of(values, {std::ssize(values)});
}

template <class T>
Tensor scalar_of(T value) {
  return tensor_of(std::vector{value}, {});
}

}  // namespace ortune
