#pragma once

// NumPy's arrays as tensors and back, with no copy of numbers. All of it needs the GIL.

#include <nanobind/ndarray.h>

#include <deque>

#include "ortune/tensor.h"

namespace ortune::python {

namespace nb = nanobind;

/// Keeps the memory of the tensors that it gave in place.
class Borrowed {
 public:
  using Buffer = nb::ndarray<nb::ro, nb::c_contig>;

  /// What is not a dense array in this machine's byte order is copied, unless it is to be written.
  Tensor tensor(nb::handle value, bool writable = false);
  Tensors tensors(const nb::dict& values, bool writable = false);

 private:
  /// Null if `value` has no such buffer.
  const Buffer* hold(nb::handle value, bool writable);

  std::deque<Buffer> buffers_;
};

/// The array shares the tensor's memory.
nb::object array_of(const Tensor& tensor);

}  // namespace ortune::python
