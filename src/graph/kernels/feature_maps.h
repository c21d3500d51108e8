#pragma once

// Values that ONNX lays out as `[pictures, channels, ...]`, held with their channels last.

#include <map>
#include <set>

#include "graph/kernels/kernels.h"

namespace ortune {

/// As in a row of the operand `parts`.
struct MapPiece {
  friend auto operator<=>(const MapPiece&, const MapPiece&) = default;

  std::string value;
  std::int64_t width = 0;
  std::int64_t start = 0;
  std::int64_t channels = 0;
  std::int64_t shift = 0;
};

/// Pieces of tensors, side by side.
struct FeatureMap {
  [[nodiscard]] std::int64_t channels() const;
  [[nodiscard]] std::int64_t rank() const { return std::ssize(extent) + 1; }
  /// Whether it is one piece, which is not enlarged.
  [[nodiscard]] bool is_plain() const { return pieces.size() == 1 && pieces[0].shift == 0; }
  [[nodiscard]] FeatureMap cut(std::int64_t start, std::int64_t count) const;
  /// Adjacent pieces of one tensor are merged.
  void append(const FeatureMap& other);

  std::vector<MapPiece> pieces;
  Sizes extent;  ///< The pictures, the rows unless it is a signal, and the columns.
};

/// The twins that values have with their channels last. A value's own producer stays in place until
/// finish(), so that patterns are matched on the graph as it was.
class FeatureMaps {
 public:
  explicit FeatureMaps(Matcher& scope) : match(scope) {}

  /// Null if it has no twin.
  [[nodiscard]] const FeatureMap* find(const std::string& value) const;
  /// Null too if the twin is only a transposed copy of it.
  [[nodiscard]] const FeatureMap* computed(const std::string& value) const;
  /// Its twin, which is made by a Transpose if there is none.
  FeatureMap enter(const std::string& value, std::int64_t rank, std::int64_t channels);
  void define(const std::string& value, const FeatureMap& twin);

  /// Adds a node of an operator for feature maps, and returns its result.
  FeatureMap add(const fused::Signature& op, const FeatureMap& input, Operands operands,
                 const fused::Attributes& attributes, const std::string& hint, Sizes extent);
  /// The same values as one piece, or as a whole tensor. Either may take a copy.
  FeatureMap plain(const FeatureMap& map);
  std::string whole(const FeatureMap& map);

  /// The extent of what a window makes of a map.
  [[nodiscard]] Sizes extent_after(const Window& window, Sizes extent) const;

  /// Each value that is computed as a twin is now a Transpose of it, if anything still needs it.
  void finish();

  Matcher& match;

 private:
  FeatureMap copy_of(const FeatureMap& map);

  std::map<std::string, FeatureMap> twins_;
  std::set<std::string> transposed_;
  std::map<std::vector<MapPiece>, FeatureMap> copies_;
};

/// A constant that broadcasts to a map of this rank, with its channels last.
Tensor channels_last(const Tensor& constant, std::int64_t rank);

}  // namespace ortune
