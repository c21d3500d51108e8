#include "ortune/tune.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(Tune, TakesAModelFromMemoryAndItsPlanLoads) {
  const Context context;
  const Model model = letters_model();
  const TuneReport report = tune(context, model,
                                 {.texts = {"a b", "c", "a b c a", "b"},
                                  .budget = std::chrono::seconds(3),
                                  .overrides = {.threads = 1},
                                  .save = false});
  EXPECT_EQ(report.trials[0].verdict, Verdict::baseline);
  EXPECT_TRUE(report.saved_to.empty());

  const Scratch scratch;
  report.plan.save(scratch.path() / "plan.json");
  const Embedder embedder(context, model, {}, {.plan_file = scratch.path() / "plan.json"});
  EXPECT_EQ(embedder.configuration().settings, report.plan.settings);
  EXPECT_EQ(report.plan.settings.threads, 1);
}

}  // namespace
}  // namespace ortune::test
