#include <rapidcheck.h>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(ReadGraph, ADamagedModelIsReadOrRefusedButNeverCrashes) {
  EXPECT_TRUE(rc::check([] {
    std::vector<std::byte> bytes = external_scale_graph();
    for (int edits = *rc::gen::inRange(1, 6); edits > 0; --edits) {
      bytes[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, bytes.size()))] =
          std::byte{*rc::gen::resize(100, rc::gen::arbitrary<std::uint8_t>())};
    }
    try {
      const Model model = Model::from_bytes(bytes, {{"weights.bin", std::string(16, '\0')}});
      RC_ASSERT(model.info().bytes >= bytes.size());
    } catch (const Error& error) {
      RC_ASSERT(error.code() == ErrorCode::invalid_model);
    }
  }));
}

TEST(ReadGraph, NoPrefixOfAModelPassesForOne) {
  const std::vector<std::byte> bytes = unary_graph("Relu");
  for (auto end = bytes.begin(); end != bytes.end(); ++end) {
    expect_error(ErrorCode::invalid_model, "not an ONNX model",
                 [&] { Model::from_bytes({bytes.begin(), end}); });
  }
}

}  // namespace
}  // namespace ortune::test
