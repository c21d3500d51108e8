#include <rapidcheck.h>

#include <algorithm>

#include "io/npy.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

/// Hands the bytes over a few at a time, as a pipe may.
Tensor parse(std::string_view bytes, DataType untyped_as) {
  const auto source = [&](std::span<char> buffer) {
    const std::size_t length = bytes.copy(buffer.data(), std::min<std::size_t>(buffer.size(), 7));
    bytes.remove_prefix(length);
    return length;
  };
  return read_npy(source, "under test", untyped_as);
}

std::string serialize(const Tensor& tensor) {
  const NpyBytes bytes(tensor);
  return std::string(bytes.header()) + std::string(bytes.data());
}

TEST(Npy, EveryTypeAndShapeComesBack) {
  EXPECT_TRUE(rc::check([] {
    const auto type = static_cast<DataType>(*rc::gen::resize(100, rc::gen::inRange(1, 29)));
    RC_PRE(type != DataType::string);
    const auto rank = *rc::gen::inRange<std::size_t>(0, 4);
    const Tensor tensor(type,
                        *rc::gen::container<Shape>(rank, rc::gen::inRange<std::int64_t>(0, 5)));
    for (std::byte& byte : tensor.mutable_bytes()) {
      byte = std::byte{*rc::gen::arbitrary<std::uint8_t>()};
    }
    const Tensor again = parse(serialize(tensor), type);
    RC_ASSERT(again.type() == type && again.shape() == tensor.shape());
    RC_ASSERT(serialize(again) == serialize(tensor));
  }));
}

TEST(Npy, AnyChangeToTheHeaderIsReadOrRefused) {
  const std::string whole = serialize(floats({1, 2, 3, 4, 5, 6}, {2, 3}));
  for (std::size_t i = 0; i < whole.find('}'); ++i) {
    for (const char c : {'\0', '9', '-', '(', ')', '\'', 'U', '>', '\xFF'}) {
      std::string damaged = whole;
      damaged[i] = c;
      try {
        EXPECT_LE(parse(damaged, DataType::undefined).size(), 6U);
      } catch (const Error& error) {
        EXPECT_EQ(error.code(), ErrorCode::invalid_input);
      }
    }
  }
}

TEST(Npy, AHugeClaimIsRefusedWithoutAllocatingIt) {
  const std::string header = format_npy_header({.size = 4, .shape = {1LL << 20, 1LL << 20}});
  expect_error(ErrorCode::invalid_input, "cut off after 0",
               [&] { parse(header, DataType::undefined); });
}

}  // namespace
}  // namespace ortune::test
