// Compiles only if src/ort/ agrees with ONNX Runtime's own header. The integration tests build it.
// The rows are expanded here in the global namespace, where their names mean the official types.

#include <onnxruntime_c_api.h>

#include <cstddef>
#include <type_traits>

#include "ort/api.h"
#include "ort/custom_op.h"
#include "ort/element_types.h"

using ortune::ort::PathChar;

// Convertible, because the official pointers are also noexcept.
#define ORTUNE_ORT_ENTRY(name, slot, since, ...)                   \
  static_assert(offsetof(OrtApi, name) == (slot) * sizeof(void*)); \
  static_assert(std::is_convertible_v<decltype(OrtApi::name), std::add_pointer_t<__VA_ARGS__>>);
#include "ort/api_table.inc"

#define ORTUNE_ORT_CONSTANT(type, name, value)                          \
  static_assert(std::is_same_v<decltype(name), type> && name == value); \
  static_assert(sizeof(type) == sizeof(ortune::ort::type));
#include "ort/api_constants.inc"

#define ORTUNE_ORT_CALLBACK(name, ...)                                                    \
  static_assert(offsetof(OrtCustomOp, name) == offsetof(ortune::ort::OrtCustomOp, name)); \
  static_assert(std::is_same_v<decltype(OrtCustomOp::name), std::add_pointer_t<__VA_ARGS__>>);
#include "ort/custom_op.inc"

static_assert(offsetof(OrtApiBase, GetApi) == offsetof(ortune::ort::ApiBase, get_api));
static_assert(offsetof(OrtApiBase, GetVersionString) ==
              offsetof(ortune::ort::ApiBase, get_version));
static_assert(std::is_same_v<OrtLoggingFunction, void (*)(void*, OrtLoggingLevel, const char*,
                                                          const char*, const char*, const char*)>);

#define ELEMENT(ours, theirs)                                           \
  static_assert(ortune::ort::to_element_type(ortune::DataType::ours) == \
                ONNX_TENSOR_ELEMENT_DATA_TYPE_##theirs)
ELEMENT(float32, FLOAT);
ELEMENT(uint8, UINT8);
ELEMENT(int8, INT8);
ELEMENT(uint16, UINT16);
ELEMENT(int16, INT16);
ELEMENT(int32, INT32);
ELEMENT(int64, INT64);
ELEMENT(string, STRING);
ELEMENT(boolean, BOOL);
ELEMENT(float16, FLOAT16);
ELEMENT(float64, DOUBLE);
ELEMENT(uint32, UINT32);
ELEMENT(uint64, UINT64);
ELEMENT(complex64, COMPLEX64);
ELEMENT(complex128, COMPLEX128);
ELEMENT(bfloat16, BFLOAT16);
ELEMENT(float8e4m3fn, FLOAT8E4M3FN);
ELEMENT(float8e4m3fnuz, FLOAT8E4M3FNUZ);
ELEMENT(float8e5m2, FLOAT8E5M2);
ELEMENT(float8e5m2fnuz, FLOAT8E5M2FNUZ);
ELEMENT(uint4, UINT4);
ELEMENT(int4, INT4);
ELEMENT(float4e2m1, FLOAT4E2M1);
ELEMENT(uint2, UINT2);
ELEMENT(int2, INT2);
