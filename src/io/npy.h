#pragma once

#include <string>
#include <string_view>

#include "io/npy_header.h"
#include "ortune/tensor.h"

namespace ortune {

/// Reads one array in any byte order and layout. Untyped bytes become `untyped_as`.
Tensor read_npy(const ByteSource& source, std::string_view name, DataType untyped_as);

/// An array in the .npy format. It may refer to the tensor's memory.
class NpyBytes {
 public:
  explicit NpyBytes(Tensor tensor);
  [[nodiscard]] std::string_view header() const { return header_; }
  [[nodiscard]] std::string_view data() const;

 private:
  Tensor tensor_;
  std::string header_;
  std::string converted_;
};

}  // namespace ortune
