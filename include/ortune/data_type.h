#pragma once

#include <complex>
#include <cstdint>
#include <string_view>

#include "ortune/export.h"

namespace ortune {

/// The element types of ONNX, with the values of `TensorProto.DataType`.
enum class DataType {
  undefined = 0,
  float32 = 1,
  uint8 = 2,
  int8 = 3,
  uint16 = 4,
  int16 = 5,
  int32 = 6,
  int64 = 7,
  string = 8,
  boolean = 9,
  float16 = 10,
  float64 = 11,
  uint32 = 12,
  uint64 = 13,
  complex64 = 14,
  complex128 = 15,
  bfloat16 = 16,
  float8e4m3fn = 17,
  float8e4m3fnuz = 18,
  float8e5m2 = 19,
  float8e5m2fnuz = 20,
  uint4 = 21,
  int4 = 22,
  float4e2m1 = 23,
  float8e8m0 = 24,
  uint2 = 25,
  int2 = 26,
  float6e2m3 = 27,
  float6e3m2 = 28,
};

/// The enumerator's name, except that `boolean` is `bool`.
ORTUNE_API std::string_view to_string(DataType type) noexcept;

/// Bits per element, or 0 for strings. Elements narrower than 8 bits are packed, low bits first.
ORTUNE_API int bit_width(DataType type) noexcept;

/// Whether `type` is a real floating-point type, of any width.
ORTUNE_API bool is_floating(DataType type) noexcept;

/// The DataType of a C++ type, or `undefined` where it has none.
template <class T>
inline constexpr DataType kDataTypeOf = DataType::undefined;
// clang-format off
template <> inline constexpr DataType kDataTypeOf<float> = DataType::float32;
template <> inline constexpr DataType kDataTypeOf<double> = DataType::float64;
template <> inline constexpr DataType kDataTypeOf<bool> = DataType::boolean;
template <> inline constexpr DataType kDataTypeOf<std::int8_t> = DataType::int8;
template <> inline constexpr DataType kDataTypeOf<std::int16_t> = DataType::int16;
template <> inline constexpr DataType kDataTypeOf<std::int32_t> = DataType::int32;
template <> inline constexpr DataType kDataTypeOf<std::int64_t> = DataType::int64;
template <> inline constexpr DataType kDataTypeOf<std::uint8_t> = DataType::uint8;
template <> inline constexpr DataType kDataTypeOf<std::uint16_t> = DataType::uint16;
template <> inline constexpr DataType kDataTypeOf<std::uint32_t> = DataType::uint32;
template <> inline constexpr DataType kDataTypeOf<std::uint64_t> = DataType::uint64;
template <> inline constexpr DataType kDataTypeOf<std::complex<float>> = DataType::complex64;
template <> inline constexpr DataType kDataTypeOf<std::complex<double>> = DataType::complex128;
// clang-format on

}  // namespace ortune
