#pragma once

#include "ortune/data_type.h"

namespace ortune::ort {

// ONNX Runtime numbers element types as ONNX does, except for three that it added in another order.

constexpr int to_element_type(DataType type) {
  switch (type) {
    case DataType::uint2: return 24;
    case DataType::int2: return 25;
    case DataType::float8e8m0: return 26;
    default: return static_cast<int>(type);
  }
}

constexpr DataType from_element_type(int value) {
  for (const DataType type : {DataType::uint2, DataType::int2, DataType::float8e8m0}) {
    if (to_element_type(type) == value) return type;
  }
  return static_cast<DataType>(value);
}

}  // namespace ortune::ort
