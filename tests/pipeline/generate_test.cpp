#include "pipeline/generate.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

std::vector<double> generated_values(const char* name, DataType type) {
  GraphInfo graph;
  graph.inputs.push_back({.name = name, .type = type, .shape = std::vector<Dimension>(2)});
  return generate_inputs(graph, Shapes(), 2).at(0).tensor.to_doubles();
}

TEST(GeneratedInputs, MasksAreAllOnes) {
  EXPECT_THAT(generated_values("attention_mask", DataType::int64), testing::Each(1.0));
  EXPECT_THAT(generated_values("mask", DataType::float32), testing::Each(1.0));
  EXPECT_THAT(generated_values("visible", DataType::boolean), testing::Each(1.0));
}

TEST(GeneratedInputs, PartOfANameDoesNotMakeAMask) {
  EXPECT_THAT(generated_values("masked_ids", DataType::int64), testing::Contains(0.0));
  EXPECT_THAT(generated_values("masked_image", DataType::float32),
              testing::Contains(testing::Lt(1.0)));
}

}  // namespace
}  // namespace ortune::test
