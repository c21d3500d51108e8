#pragma once

// Where the elements of a value come from, through any nodes that only move, cut or repeat them.

#include <optional>
#include <string>
#include <vector>

#include "graph/passes/match.h"

namespace ortune {

/// What a Slice, a Split or a Gather of one index keeps of an axis of known size.
struct Cut {
  std::string input;
  std::size_t axis = 0;
  std::int64_t start = 0;
  std::int64_t count = 0;
  std::int64_t step = 1;
};

std::optional<Cut> cut_of(const Matcher& match, const std::string& value);

/// A part of an axis. Stepping along it steps through one thing in the source.
struct Run {
  enum class Over : std::uint8_t { texts, positions, columns };

  friend bool operator==(const Run&, const Run&) = default;

  Over over = Over::columns;
  Size size;
  std::int64_t stride = 0;  ///< In columns. 0 repeats.
};

/// The runs of an axis, the outermost first. Those of size 1 are left out.
using Runs = std::vector<Run>;

/// Something that is done to each `width` columns from `start` on.
struct ByHead {
  friend bool operator==(const ByHead&, const ByHead&) = default;

  [[nodiscard]] bool covers(std::int64_t first, std::int64_t count) const {
    return start == first && width == count;
  }

  std::int64_t start = 0;
  std::int64_t width = 0;
};

struct HeadNorm : ByHead {
  friend bool operator==(const HeadNorm&, const HeadNorm&) = default;

  std::string gain;
  float epsilon = 0;
};

/// RoPE, as the graph gives it.
struct RotaryTables {
  friend auto operator<=>(const RotaryTables&, const RotaryTables&) = default;

  std::string cosines;
  std::string sines;
  std::string positions;                  ///< If there are any, they pick the rows of the tables.
  std::optional<std::int64_t> head_axis;  ///< Of size 1, and counted from the end.
  bool interleaved = false;
  bool by_pair = false;  ///< The tables have one column for each pair.
};

struct HeadRotation : ByHead {
  friend bool operator==(const HeadRotation&, const HeadRotation&) = default;

  RotaryTables tables;
};

/// `scale * rotation(norm(source))`, rearranged.
struct View {
  friend bool operator==(const View&, const View&) = default;

  /// The last axis's size, if that is one run of neighbouring columns; else 0.
  [[nodiscard]] std::int64_t width() const;

  std::string source;  ///< `[texts, length, ...]`, whose other axes count as one.
  Size texts;
  Size length;
  std::int64_t start = 0;
  std::vector<Runs> axes;
  std::optional<HeadNorm> norm;
  std::optional<HeadRotation> rotation;
  double scale = 1;
};

/// The value as its own source. Nothing unless it is float32 `[texts, length, known sizes...]`.
std::optional<View> plain_view(const Matcher& match, const std::string& value);
/// The view from the earliest source that it can be traced to.
std::optional<View> view_of(Matcher& match, const std::string& value);
/// What a Reshape makes of a view.
std::optional<View> reshaped_view(Matcher& match, View view, const Sizes& shape);
/// Nothing unless `node` ends some spelling of RoPE.
std::optional<View> rotated_view(Matcher& match, const Node& node);

}  // namespace ortune
