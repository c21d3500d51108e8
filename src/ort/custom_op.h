#pragma once

#include "ort/api.h"

namespace ortune::ort {

/// A custom operator's callbacks. ONNX Runtime reads only the fields that exist in `version`.
struct OrtCustomOp {
  std::uint32_t version = 16;
  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name being declared.
#define ORTUNE_ORT_CALLBACK(name, ...) std::add_pointer_t<__VA_ARGS__> name = nullptr;
#include "ort/custom_op.inc"
#undef ORTUNE_ORT_CALLBACK
  // NOLINTEND(bugprone-macro-parentheses)
};

}  // namespace ortune::ort
