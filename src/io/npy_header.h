#pragma once

// The header of NumPy's .npy format, versions 1 to 3.

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "ortune/tensor.h"

namespace ortune {

/// Reads some bytes into the buffer and returns how many; 0 at the end.
using ByteSource = std::function<std::size_t(std::span<char>)>;

/// Reads up to `count` bytes. It allocates as data arrives, since `count` may come from a bad
/// header.
std::string read_bytes(const ByteSource& source, std::size_t count);

struct NpyHeader {
  char order = '<';      ///< `<`, `>`, or `|` where it does not matter.
  char kind = 'f';       ///< NumPy's letter for the family of types.
  std::size_t size = 0;  ///< Bytes per element, or characters for `U`.
  bool fortran = false;
  Shape shape;
};

/// `name` is for errors.
NpyHeader read_npy_header(const ByteSource& source, std::string_view name);

/// Formats a header whose length does not depend on the first dimension, so it can be rewritten.
std::string format_npy_header(const NpyHeader& header);

[[noreturn]] void reject_array(
    std::string_view name, std::string cause,
    std::string hint = "save it again with `numpy.save` or `numpy.savez`");

}  // namespace ortune
