#pragma once

// Everything that ortune knows about an operator is one row, in the file of its family here.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "ortune/graph_info.h"

namespace ortune {
struct Fact;
struct Matcher;
struct Node;
namespace fused {
struct Signature;
}
}  // namespace ortune

namespace ortune::ops {

struct Axes;
struct Inference;

/// Positions among a node's inputs or outputs.
using Positions = std::vector<std::size_t>;

enum Trait : unsigned {
  kElementwise = 1U << 0U,
  kMoves = 1U << 1U,              ///< It copies elements, and computes none.
  kRandom = 1U << 2U,             ///< Unless it has an input `training_mode`, and that is off.
  kNotFolded = 1U << 3U,          ///< `fold` neither computes it nor merges it with an equal node.
  kContainer = 1U << 4U,          ///< It works on sequences or optionals, which cannot be stored.
  kBounded = 1U << 5U,            ///< Its result fits float16 even if an input does not.
  kCommutesWithScale = 1U << 6U,  ///< With a positive scale for each channel.
  kHasInt8Form = 1U << 7U,        ///< `static_int8` runs it on integers between convolutions.
  kShapeFromInput = 1U << 8U,     ///< Its second input decides the shape of its result.
  kQuantised = 1U << 9U,          ///< It reads or writes quantised values.
  kScalesByBatch = 1U << 10U,     ///< It quantises with one scale for all rows of a call.
  /// It multiplies uint8 by the int8 input `weights`. x86 without VNNI adds pairs of such products
  /// in 16 bits, which can saturate.
  kMaySaturate = 1U << 11U,
  kGivesProbabilities = 1U << 12U,
  kKeepsProbabilities = 1U << 13U,  ///< It gives them if its first input holds them.
  kJoinsProbabilities = 1U << 14U,  ///< It gives them if all of its inputs do.
};

/// For Operator::float16: all inputs.
inline constexpr std::string_view kAll = "*";

/// Each default is the cautious one, so a rewrite leaves alone what a row does not describe. The
/// names in a list are separated by spaces.
struct Operator {
  [[nodiscard]] bool is(unsigned any_of) const { return (traits & any_of) != 0; }
  [[nodiscard]] std::optional<std::size_t> find_input(std::string_view name) const;
  /// Throws Error (`internal`) if there is no such input.
  [[nodiscard]] std::size_t input(std::string_view name) const;

  std::string_view names;             ///< The operators that share this row.
  std::string_view inputs = "input";  ///< In order, as far as any code refers to them.
  /// Infers the type and shape of the first output, or of all outputs.
  std::variant<std::nullptr_t, Fact (*)(const Inference&), std::vector<Fact> (*)(const Inference&)>
      shape;
  /// Tells which axes it mixes. The row proof ends at an operator that has no such rule.
  std::optional<Axes> (*axes)(const Inference&) = nullptr;
  unsigned traits = 0;
  /// The operands that become float16 along with the first output. With none, it stays in float32.
  /// Powers, roots, sums and angles do: normalisations and position encodings need the precision.
  std::string_view float16;
  /// The inputs that hold tokens, if a text's result needs only that text's own tokens. The node
  /// can then run on texts that are packed end to end.
  Positions (*token_inputs)(const Matcher&, const Node&) = nullptr;
  std::string_view outputs;
  std::string_view domain;  ///< Empty for the standard one.
  /// For one of ortune's own operators, this names the operands.
  const fused::Signature* signature = nullptr;
};

/// The row of a node's operator, or a row with no rules.
const Operator& of(const Node& node);
/// The same where the domain is not known, as in a profile. The standard domain comes first.
const Operator& named(std::string_view name);

/// How many of a graph's nodes have a trait.
std::int64_t count_nodes(const GraphInfo& graph, Trait trait);

/// Where `name` stands in a list of names.
std::optional<std::size_t> position_in(std::string_view names, std::string_view name);

}  // namespace ortune::ops
