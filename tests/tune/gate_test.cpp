#include "tune/gate.h"

#include <cmath>

#include "support/fixtures.h"

namespace ortune::test {
namespace {

std::vector<Tensors> output(float first, float second) {
  return {{{"y", floats({first, second}, {2})}}};
}

TEST(Gate, AllowsARelativeErrorOfOneInTenThousand) {
  EXPECT_EQ(judge({}, output(3, 4), {.batched = output(3, 4.0004F)}).failure, "");
  const Judgement over = judge({}, output(3, 4), {.batched = output(3, 4.001F)});
  EXPECT_THAT(over.failure, HasSubstr("`y` is off by 2.0e-04"));
  EXPECT_NEAR(over.relative_error, 2e-4, 1e-6);
}

TEST(Gate, AnOutputMayHaveALimitOfItsOwn) {
  const Answers answers{.batched = output(3, 4.01F)};
  EXPECT_EQ(judge({.output_errors = {{"y", 0.01}}}, output(3, 4), answers).failure, "");
  EXPECT_NE(judge({.output_errors = {{"z", 0.01}}}, output(3, 4), answers).failure, "");
}

TEST(Gate, NoLimitLetsNanOrInfThrough) {
  for (const float bad : {NAN, INFINITY}) {
    const Gate lax{.max_relative_error = INFINITY};
    EXPECT_THAT(judge(lax, output(1, bad), {.batched = output(1, bad)}).failure, HasSubstr("NaN"));
  }
}

TEST(Gate, LabelsAndShapesMustBeEqual) {
  std::vector<std::int64_t> labels{1'000'000, 1'000'001};
  const Tensor both = Tensor::view(labels, {2});
  EXPECT_THAT(
      judge({}, {{{"y", both.rows(0, 1)}}}, {.batched = {{{"y", both.rows(1, 1)}}}}).failure,
      HasSubstr("differs"));
  EXPECT_NE(judge({}, output(1, 2), {.batched = {{{"y", floats({1, 2}, {1, 2})}}}}).failure, "");
}

TEST(Gate, AnAnswerMustNotDependOnItsBatch) {
  const Answers answers{.batched = output(1, 0), .alone = output(1, 0.1F)};
  EXPECT_THAT(judge({}, output(1, 0), answers).failure, HasSubstr("cosine 0.9950"));
}

}  // namespace
}  // namespace ortune::test
