#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>

#include "graph/editor.h"
#include "graph/shapes/size.h"

namespace ortune {

/// The longest list whose elements are tracked.
inline constexpr std::size_t kMostElements = 16;

/// The runs that inferred shapes must hold for. The names of dimensions are never trusted, because
/// ONNX Runtime does not enforce them.
enum class Premise {
  /// Every run that succeeds.
  none,
  /// Those in which no tensor is empty. It serves to recognise a pattern whose replacement copes
  /// with empty tensors by itself.
  nothing_empty,
  /// A text task's runs: no tensor is empty, and all inputs have the same shape.
  texts,
};

/// What holds for a value in each of those runs.
struct Fact {
  /// -1 if it is not known.
  [[nodiscard]] std::int64_t rank() const { return shape ? std::ssize(*shape) : -1; }
  /// The size of the last axis; 0 if it is not known.
  [[nodiscard]] std::int64_t width() const {
    return shape && !shape->empty() && shape->back().is_known() ? shape->back().factor : 0;
  }
  /// The elements, if each is a plain number.
  [[nodiscard]] std::optional<Ints> numbers() const;

  DataType type = DataType::undefined;
  std::optional<Sizes> shape;
  /// Only for scalars and short lists of integers or booleans, from which shapes are computed.
  std::optional<Sizes> elements;
};

Fact fact_of(const Tensor& tensor);

/// The types and symbolic shapes of a scope's values. They are worked out from the inputs, since
/// nothing checks the shapes that an exporter noted on the way. A name never changes its meaning,
/// so they stay true while the graph is edited.
class Facts {
 public:
  /// Knows nothing but what set() tells it.
  explicit Facts(Premise premise) : symbols_(premise != Premise::none) {}
  /// The editor must be tidy.
  explicit Facts(const Editor& editor, Premise premise = Premise::none);

  /// Empty for a value that was added later.
  [[nodiscard]] const Fact& operator[](const std::string& value) const;
  void set(const std::string& value, Fact fact);
  /// What follows for each output of a node, from what is known of its inputs.
  [[nodiscard]] std::vector<Fact> outputs_of(const Editor& editor, const Node& node);
  [[nodiscard]] Symbols& symbols() { return symbols_; }

  struct Axis {
    std::string value;
    std::int64_t index = 0;
  };
  /// The first place in this scope where a dynamic dimension appears.
  [[nodiscard]] const Axis& origin(const Size& size) const { return origins_.at(size); }

 private:
  void add_captured(const Editor& editor, Premise premise);
  void add_inputs(const Editor& editor, Premise premise);
  void add_nodes(const Editor& editor);
  void settle(const std::string& value);
  void note_origins(const std::string& value);

  Symbols symbols_;
  std::unordered_map<std::string, Fact> facts_;
  std::map<Size, Axis> origins_;
};

/// An axis counted from the front; nothing if there is no such axis.
std::optional<std::size_t> axis_index(std::int64_t axis, std::int64_t rank);

/// A list that is an attribute in old opsets, and a constant input in newer ones.
std::optional<Ints> list_of(const Facts& facts, const Node& node, std::string_view name);

/// The order of a Transpose's axes; nothing unless it is valid for a value of this rank.
std::optional<Ints> permutation_of(const Node& transpose, std::int64_t rank);

}  // namespace ortune
