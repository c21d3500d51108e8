#pragma once

namespace ortune {

inline constexpr int kMostThreads = 1024;      ///< And streams.
inline constexpr int kLargestBatch = 1 << 20;  ///< In rows or tokens.

}  // namespace ortune
