#pragma once

#include <memory>
#include <span>
#include <string>
#include <utility>

#include "ort/library.h"
#include "ortune/tensor.h"

namespace ortune::ort {

using Value = Handle<OrtValue>;

/// Wraps the tensor's memory in an OrtValue. Only strings are copied.
Value wrap(const Library& library, const Tensor& tensor);

std::pair<DataType, Shape> type_and_shape(const Library& library, const OrtValue* tensor);

/// Where a tensor's elements are, which may be on a device.
void* address_of(const Library& library, OrtValue* tensor);

/// A sequence of `parts`, or a map from its keys and values.
Value combine(const Library& library, ONNXType kind, std::span<const Value> parts);

/// Appends the tensors in `value` to `results`. They keep its memory, and `library`, alive.
void unwrap(const std::shared_ptr<const Library>& library, Value value, const std::string& name,
            Tensors& results);

}  // namespace ortune::ort
