#include "ortune/tensor.h"

#include <array>
#include <cmath>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

std::vector<double> decode(DataType type, std::int64_t count, std::vector<std::uint8_t> bytes) {
  return Tensor::view(type, {count}, std::as_writable_bytes(std::span(bytes))).to_doubles();
}

TEST(Tensor, AViewSharesTheCallersMemory) {
  std::vector<float> memory{1, 2, 3, 4, 5, 6};
  const Tensor tensor = Tensor::view(memory, {3, 2});
  tensor.rows(1, 2).mutable_data<float>()[0] = 9;
  EXPECT_EQ(memory[2], 9);
  EXPECT_EQ(tensor.rows(1, 2).shape(), (Shape{2, 2}));
}

TEST(Tensor, AViewOfConstMemoryCannotBeWritten) {
  const std::array<std::int64_t, 2> memory{1, 2};
  expect_error(ErrorCode::invalid_argument, "cannot be written",
               [&] { std::ignore = Tensor::view(memory, {2}).mutable_bytes(); });
}

TEST(Tensor, RejectsWhatDoesNotAddUp) {
  std::vector<float> memory(6);
  const auto code = ErrorCode::invalid_argument;
  expect_error(code, "28 bytes", [&] { Tensor::view(memory, {7}); });
  expect_error(code, "valid shape", [] { Tensor(DataType::float32, {-1, 2}); });
  expect_error(code, "valid shape", [] { Tensor(DataType::int8, {1LL << 40, 1LL << 40}); });
  expect_error(code, "as int32", [&] { std::ignore = Tensor::view(memory, {6}).data<int>(); });
  expect_error(code, "rows", [&] { std::ignore = Tensor::view(memory, {3, 2}).rows(2, 2); });
}

TEST(Tensor, AScalarHasOneElementAndAnEmptyAxisNone) {
  EXPECT_EQ(Tensor(DataType::float64, {}).bytes().size(), 8U);
  EXPECT_EQ(Tensor(DataType::float64, {3, 0}).size(), 0U);
  EXPECT_THAT(Tensor(DataType::string, {2}).strings().size(), 2U);
}

TEST(Tensor, DecodesPackedTypesLowestBitsFirst) {
  EXPECT_THAT(decode(DataType::int4, 3, {0xF1, 0x08}), ElementsAre(1, -1, -8));
  EXPECT_THAT(decode(DataType::uint2, 4, {0b11'10'01'00}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(decode(DataType::float4e2m1, 2, {0xF1}), ElementsAre(0.5, -6));
  EXPECT_THAT(decode(DataType::float6e2m3, 2, {0b11'011111, 0b1111}), ElementsAre(7.5, -7.5));
}

TEST(Tensor, DecodesNarrowFloatsAtTheirLimits) {
  EXPECT_THAT(decode(DataType::float16, 3, {0xFF, 0x7B, 0x01, 0x00, 0x00, 0xFC}),
              ElementsAre(65504, std::ldexp(1.0, -24), -INFINITY));
  EXPECT_THAT(decode(DataType::bfloat16, 1, {0xC0, 0x3F}), ElementsAre(1.5));
  EXPECT_THAT(decode(DataType::float8e4m3fn, 2, {0x7E, 0x7F}), ElementsAre(448, testing::IsNan()));
  EXPECT_THAT(decode(DataType::float8e4m3fnuz, 2, {0x7F, 0x80}),
              ElementsAre(240, testing::IsNan()));
  EXPECT_THAT(decode(DataType::float8e5m2, 2, {0x7B, 0x7C}), ElementsAre(57344, INFINITY));
}

}  // namespace
}  // namespace ortune::test
