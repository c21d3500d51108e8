#pragma once

// Tensors as KServe writes them: as JSON, and in the binary extension.

#include "ortune/tensor.h"
#include "server/documents.h"

namespace ortune::server {

/// Empty for a type that KServe lacks.
std::string_view kserve_type(DataType type);

/// `data` is a list, flat or nested. Both throw a Refusal unless it fills the shape exactly.
Tensor tensor_from_json(DataType type, const Shape& shape, const Json& data);
Tensor tensor_from_bytes(DataType type, const Shape& shape, std::string_view bytes);

void append_json(std::string& json, const Tensor& tensor);
void append_bytes(std::string& bytes, const Tensor& tensor);

}  // namespace ortune::server
