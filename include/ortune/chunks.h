#pragma once

#include <cstddef>

namespace ortune {

/// How a long text is cut into pieces that a model takes whole.
struct ChunkOptions {
  /// The most in a chunk, with the prompt and the special tokens. 0, or more than the model takes,
  /// means the model's limit.
  std::size_t tokens = 0;
  /// A chunk starts with as many of the lines before it as have this many tokens.
  std::size_t overlap = 0;
};

/// A piece of a text. It is whole lines, without the last line end, unless a line is too long.
struct Chunk {
  std::size_t begin = 0;  ///< In bytes.
  std::size_t end = 0;
  std::size_t start_line = 1;  ///< Counted from 1.
  std::size_t end_line = 1;    ///< Its last line.
};

}  // namespace ortune
