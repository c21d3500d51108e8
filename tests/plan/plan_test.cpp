#include "ortune/plan.h"

#include "base/files.h"
#include "engine/plan_store.h"
#include "plan/overrides.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

constexpr const char* kSample = ORTUNE_TESTS_DIR "/plan/plan-format-1.json";

std::string sample_with(const std::string& from, const std::string& to) {
  std::string text = read_file(kSample);
  return text.replace(text.find(from), from.size(), to);
}

TEST(Plan, Format1OpensWhole) {
  const Plan plan = Plan::load(kSample);
  EXPECT_EQ(describe(plan.settings),
            "4 threads, 2 streams, batch 3, 512 tokens, no lending, no spin, no arena, no pattern, "
            "opt extended");
  EXPECT_EQ(plan.to_json() + "\n", read_file(kSample));
}

TEST(Plan, Format1WithARecipeOpensWhole) {
  const fs::path file = fs::path(kSample).replace_filename("plan-format-1-recipe.json");
  const Plan plan = Plan::load(file);
  EXPECT_EQ(describe(plan.recipe), "fuse, int8 (1 layer)");
  EXPECT_EQ(plan.to_json() + "\n", read_file(file));
}

TEST(Plan, KeepsItsBounds) {
  const fs::path file = fs::path(kSample).replace_filename("plan-format-1-bounds.json");
  const Plan plan = Plan::load(file);
  EXPECT_EQ(plan.evidence.inputs, 600);
  EXPECT_EQ(plan.evidence.bounds.at("top1"), 0.9916);
  EXPECT_EQ(plan.to_json() + "\n", read_file(file));
}

TEST(Plan, ACorruptOrNewerOneIsRefused) {
  Scratch scratch;
  const auto refuses = [&](const std::string& text, const std::string& reason) {
    expect_error(ErrorCode::invalid_plan, reason, [&] { Plan::load(scratch.write("p", text)); });
  };
  refuses("{}", "not a plan");
  refuses(read_file(kSample).substr(0, 200), "parse error");
  refuses(sample_with("\"ortune_plan\": 1", "\"ortune_plan\": 2"), "newer release");
  refuses(sample_with("\"rewrites\": []", R"("rewrites": [{"name": "int1"}])"), "newer release");
  refuses(sample_with("\"rewrites\": []", R"("rewrites": [{"name": "int8", "layers": ["a"]}])"),
          "summary of a plan");
  refuses(sample_with("\"streams\": 2", "\"streams\": 0"), "streams");
  refuses(sample_with("\"threads\": 4", "\"threads\": 4.5"), "threads");
  refuses(sample_with("extended", "most"), "most");
}

TEST(Plan, KeepsItsModulesProvidersAndItsGainOverTheCarefulBaseline) {
  Scratch scratch;
  Plan plan = Plan::load(kSample);
  EXPECT_FALSE(plan.over_careful);
  plan.over_careful = Ratio{1.25, 1.125, 1.5};
  plan.module_providers = {{"decoder", {"cuda", "cpu"}}};
  const Plan again = Plan::load(scratch.write("p", plan.to_json()));
  EXPECT_EQ(again.over_careful.value_or(Ratio()).low, 1.125);
  EXPECT_EQ(again.module_providers, plan.module_providers);
  EXPECT_EQ(again.settings, plan.settings);

  plan.module_providers = {{"decoder", {"abacus"}}};
  expect_error(ErrorCode::invalid_plan, "abacus",
               [&] { Plan::load(scratch.write("p", plan.to_json())); });
}

TEST(Overrides, MoreThreadsKeepTheThreadsAStream) {
  EXPECT_EQ(overridden({.threads = 4, .streams = 2}, {.threads = 16}).streams, 8);
  EXPECT_EQ(overridden({.threads = 4, .streams = 2}, {.threads = 1}).streams, 1);
  EXPECT_EQ(overridden({.threads = 4}, {.threads = 16}).streams, 1);
  EXPECT_EQ(overridden({.threads = 2}, {.streams = 4}).threads, 4);
  expect_error(ErrorCode::invalid_argument, "more streams",
               [] { overridden({}, {.threads = 2, .streams = 4}); });
}

class PlanStore : public testing::Test {
 public:
  void save(Goal goal, Accuracy accuracy, std::int64_t time) {
    plan.model_digest = model.digest();
    plan.goal = goal;
    plan.accuracy = accuracy;
    plan.tuned_at_ms = time;
    file = reserve_plan_file(context, plan);
    plan.save(file);
  }

  [[nodiscard]] std::int64_t time_of_plan(const SessionOptions& options) const {
    return find_plan(context, model, task, setup, options).plan.value_or(Plan{}).tuned_at_ms;
  }

  Scratch scratch;
  std::string log;
  Context context{
      {.home = scratch.path(), .log = [this](LogLevel, std::string_view text) { log += text; }}};
  Model model = Model::from_bytes(unary_graph("Relu"));
  Plan plan = Plan::load(kSample);
  fs::path file;
  TaskKey task{.name = plan.task, .options = plan.task_options};
  ortune::Setup setup{
      .runtime = plan.runtime, .providers = plan.providers, .machine = plan.machine};
};

TEST_F(PlanStore, GivesTheLastTunedPlanThatTheCallerAllows) {
  save(Goal::throughput, Accuracy::exact, 1);
  save(Goal::latency, Accuracy::exact, 2);
  save(Goal::throughput, Accuracy::close, 3);
  EXPECT_EQ(time_of_plan({}), 2);
  EXPECT_EQ(time_of_plan({.goal = Goal::throughput}), 1);
  EXPECT_EQ(time_of_plan({.accuracy = Accuracy::fast}), 3);
  EXPECT_EQ(time_of_plan({.use_saved_plan = false}), 0);
}

TEST_F(PlanStore, AShareWithNoBoundIsUsedOnlyByNameAndClaimsNothing) {
  save(Goal::throughput, Accuracy::exact, 1);
  plan.gate.min_top1 = 0.99;
  plan.quality = {{"top1", 0.9902}};
  save(Goal::throughput, Accuracy::close, 2);
  EXPECT_EQ(time_of_plan({.accuracy = Accuracy::fast}), 1);
  EXPECT_THAT(log, HasSubstr("no confidence bound"));
  EXPECT_EQ(saved_plans(context, model).size(), 1);
  const Plan named =
      find_plan(context, model, task, setup, {.plan_file = file}).plan.value_or(plan);
  EXPECT_EQ(named.accuracy, Accuracy::fast);
  EXPECT_TRUE(named.quality.empty());
  EXPECT_EQ(Plan::load(file).to_json(), plan.to_json());

  plan.evidence = {600, {{"top1", 0.9916}}};
  save(Goal::throughput, Accuracy::close, 3);
  EXPECT_EQ(time_of_plan({.accuracy = Accuracy::close}), 3);
}

TEST_F(PlanStore, AMeanCosineWithNoBoundHoldsIfItIsFarFromItsLimit) {
  save(Goal::throughput, Accuracy::exact, 1);
  plan.gate.min_cosine = 0.99;
  plan.gate.min_mean_cosine = 0.997;
  plan.quality = {{"mean_cosine", 0.9993}, {"cosine", 0.9957}};
  save(Goal::throughput, Accuracy::close, 2);
  EXPECT_EQ(time_of_plan({.accuracy = Accuracy::close}), 2);
  plan.quality["mean_cosine"] = 0.9975;
  save(Goal::throughput, Accuracy::close, 3);
  EXPECT_EQ(time_of_plan({.accuracy = Accuracy::close}), 1);
}

TEST_F(PlanStore, SettingsHoldOnlyWhereTheyWereTimed) {
  save(Goal::throughput, Accuracy::exact, 1);
  setup.machine.features.emplace_back("avx512_vnni");
  EXPECT_EQ(time_of_plan({}), 0);
  EXPECT_THAT(find_plan(context, model, task, setup, {}).difference, HasSubstr("another CPU"));
  setup.runtime = "cpu@1.20.1";
  EXPECT_EQ(time_of_plan({}), 0);
  EXPECT_EQ(find_plan(context, model, task, setup, {}).difference, "the runtime cpu@1.32.0");
}

TEST_F(PlanStore, AModuleOnAnAcceleratorTiesThePlanToItsDevice) {
  plan.providers = setup.providers = {"cpu"};
  save(Goal::throughput, Accuracy::exact, 1);
  plan.module_providers = {{"decoder", {"cpu"}}};
  EXPECT_EQ(device_identity(context, plan), "");
  EXPECT_EQ(reserve_plan_file(context, plan), file);

  plan.module_providers = {{"decoder", {"cuda"}}};
  EXPECT_NE(reserve_plan_file(context, plan), file);
  EXPECT_EQ(setup_difference(context, plan, setup, plan.ranges), "the decoder on `cuda`");
  setup.providers.clear();
  EXPECT_THAT(setup_difference(context, plan, setup, plan.ranges), HasSubstr("another device"));
  plan.device = device_identity(context, plan);
  EXPECT_EQ(setup_difference(context, plan, setup, plan.ranges), "");
}

TEST_F(PlanStore, APlanIsForOneModelAndOneSetOfOptions) {
  save(Goal::throughput, Accuracy::exact, 1);
  task.options["pooling"] = "cls";
  EXPECT_EQ(time_of_plan({}), 0);
  expect_error(ErrorCode::invalid_plan, "another `pooling`",
               [&] { std::ignore = time_of_plan({.plan_file = file}); });
  model = Model::from_bytes(unary_graph("Tanh"));
  expect_error(ErrorCode::invalid_plan, "another model",
               [&] { std::ignore = time_of_plan({.plan_file = file}); });
}

TEST_F(PlanStore, ACorruptPlanIsReportedAndNeverOverwritten) {
  save(Goal::throughput, Accuracy::exact, 1);
  write_file(file, "{");
  EXPECT_EQ(time_of_plan({}), 0);
  EXPECT_THAT(log, HasSubstr("cannot use the plan"));
  expect_error(ErrorCode::invalid_plan, "will not overwrite",
               [&] { reserve_plan_file(context, plan); });
}

}  // namespace
}  // namespace ortune::test
