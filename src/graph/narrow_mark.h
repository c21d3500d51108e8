#pragma once

#include <string>
#include <string_view>

namespace ortune {

/// The doc string that marks a node whose weights cannot saturate; see ops::kMaySaturate. Exported
/// graphs hold it, so it must not change.
inline constexpr std::string_view kNarrowNote = "Its weights fit sums of 16 bits.";
/// The Node::rest that holds it.
std::string narrow_mark();
bool has_narrow_mark(const std::string& rest);

}  // namespace ortune
