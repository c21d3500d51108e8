// Providers, and their precisions, on simulated devices.

#include "base/strings.h"
#include "plan/recipe.h"
#include "tune/recipes.h"
#include "tune/simulated_machine.h"

namespace ortune::test {
namespace {

/// A machine on which each provider has a cost; the CPU's is 4.
struct Machines {
  explicit Machines(const std::map<std::string, double>& costs) {
    machine.noise = 0;
    machine.cost = [costs](const Candidate& of) {
      return (costs.contains(of.providers[0]) ? costs.at(of.providers[0]) : 4) / 3;
    };
    machine.load_seconds = [this](const Candidate& of) {
      if (of.providers[0] == broken) throw Error(ErrorCode::crashed, "died", "signal 11", "again");
      return 0.1;
    };
    machine.loss = [this](const Candidate& of, const Item&, double) {
      return of.providers[0] == inaccurate ? 0.1 : 0;
    };
  }

  TuneReport race(const std::vector<std::string>& providers, bool named = false,
                  bool lossy = false) {
    for (const std::string& each : providers) machine.add_rival(each);
    if (named) machine.options.providers = providers;
    if (lossy) machine.options.gate.max_relative_error = 0.01;
    return machine.tune(200);
  }

  SimulatedMachine machine;
  std::string broken;
  std::string inaccurate;
};

std::string winner_of(const TuneReport& report) { return report.plan.providers[0]; }

/// The provider's name, without its options.
std::string provider_of(const Candidate& candidate) {
  return candidate.providers[0].substr(0, candidate.providers[0].find(':'));
}

bool is_half(const Candidate& candidate) {
  return has_rewrite(candidate, "fp16") || contains(candidate.providers[0], "fp16");
}

TEST(ProviderRace, TheFastestWinsWithTheOptionsThatHelpIt) {
  Machines machines({{"cuda", 1},
                     {"cuda:prefer_nhwc=true", 0.8},
                     {"cuda:fuse_conv_bias=true,prefer_nhwc=true", 0.5},
                     {"openvino", 3}});
  const TuneReport report = machines.race({"openvino", "cuda"});
  EXPECT_EQ(winner_of(report), "cuda:fuse_conv_bias=true,prefer_nhwc=true");
  EXPECT_NEAR(report.plan.over_careful.value_or(Ratio{}).value, 8, 1e-6);
  EXPECT_EQ(machines.machine.most_on_device, 2);
}

TEST(ProviderRace, ADistantLoserIsNotVaried) {
  const TuneReport report = Machines({{"webgpu", 100}}).race({"webgpu"});
  EXPECT_EQ(winner_of(report), "cpu");
  EXPECT_EQ(std::ranges::count(report.trials, "x@1.32.0", &Trial::runtime), 1);
  EXPECT_EQ(trial_named(report.trials, "webgpu").verdict, Verdict::slower);
}

TEST(ProviderRace, AFastWrongAnswerAndACrashAreRows) {
  Machines machines({{"cuda", 1}});
  machines.inaccurate = "cuda";
  machines.broken = "coreml";
  const TuneReport report = machines.race({"cuda", "coreml"});
  EXPECT_EQ(winner_of(report), "cpu");
  EXPECT_EQ(trial_named(report.trials, "cuda").verdict, Verdict::inaccurate);
  EXPECT_EQ(trial_named(report.trials, "coreml").verdict, Verdict::crashed);
}

TEST(ProviderRace, LowerPrecisionIsTriedOnlyWhenAllowed) {
  const std::map<std::string, double> costs{{"cuda", 2}, {"cuda:use_tf32=true", 1}};
  EXPECT_EQ(winner_of(Machines(costs).race({"cuda"})), "cuda");
  EXPECT_EQ(winner_of(Machines(costs).race({"cuda"}, false, true)), "cuda:use_tf32=true");
}

TEST(ProviderRace, ANamedProviderStaysEvenWhenTheCpuIsFaster) {
  const TuneReport report = Machines({{"openvino", 9}}).race({"openvino"}, true);
  EXPECT_THAT(winner_of(report), HasSubstr("openvino"));
  EXPECT_TRUE(report.plan.only_by_name);
}

TEST(ProviderRace, NamingAProviderDoesNotDisplaceAFasterPlan) {
  SimulatedMachine machine;
  machine.prepare_transformer(50);
  machine.cost = [](const Candidate& of) {
    if (!of.is_on_cpu()) return 0.8;
    return has_rewrite(of, "fuse") ? 0.5 : 1.0;
  };
  machine.tune();
  machine.add_rival("openvino");
  machine.options.providers = {"openvino"};
  const TuneReport report = machine.tune();
  EXPECT_TRUE(Plan::load(report.saved_to).only_by_name);
  EXPECT_EQ(report.changed_results, "");
}

TEST(ProviderRace, ALeaderThatCrashesIsNeverSucceededByAnUncheckedOne) {
  for (int second = 4; second < 20; ++second) {
    Machines machines({});
    int turns = 0;
    machines.machine.prepare_transformer(50);
    machines.inaccurate = "coreml";
    machines.machine.cancel_at = second;
    machines.machine.cost = [&](const Candidate& of) {
      if (provider_of(of) == "cuda" && ++turns > 4) throw Error(ErrorCode::crashed, "died");
      return of.is_on_cpu() ? 1 : 0.1;
    };
    EXPECT_THAT(winner_of(machines.race({"cuda", "coreml"})), testing::Not(HasSubstr("coreml")));
  }
}

TEST(ProviderRace, TheWinnerInFp16MayLoseInFp32) {
  int right = 0;
  for (unsigned seed = 0; seed < 8; ++seed) {
    SimulatedMachine machine(seed);
    machine.prepare_transformer(600);
    machine.noise = machine.busy = 0.2;
    machine.layer_losses = {{"a", 1e-5}};
    machine.add_rival("cuda");
    machine.add_rival("tensorrt");
    machine.cost = [](const Candidate& of) {
      if (of.is_on_cpu()) return 1.0;
      if (provider_of(of) == "cuda") return is_half(of) ? 0.14 : 0.2;
      return is_half(of) ? 0.09 : 0.3;
    };
    const TuneReport report = machine.tune(std::nullopt);
    const Candidate plan = candidate_of(report.plan);
    right += provider_of(plan) == "tensorrt" && is_half(plan) &&
                     provider_of(candidate_of(report.stricter.at(0))) == "cuda"
                 ? 1
                 : 0;
  }
  EXPECT_EQ(right, 8);
}

TEST(ProviderRace, ANeuralEngineThatNeedsFp16AndFixedShapesIsFound) {
  SimulatedMachine machine;
  machine.prepare_transformer(600);
  machine.layer_losses = {{"a", 1e-5}};
  machine.add_rival("coreml");
  machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    return is_half(of) && !of.settings.length_buckets.empty() ? 0.2 : 2.5;
  };
  const TuneReport report = machine.tune(std::nullopt);
  EXPECT_EQ(machine.cost(candidate_of(report.plan)), 0.2);
  EXPECT_TRUE(candidate_of(report.stricter.at(0)).is_on_cpu());
}

TEST(ProviderRace, AProviderThatWinsOnlyWhenFusedIsFound) {
  SimulatedMachine machine;
  machine.prepare_transformer(50);
  machine.add_rival("cuda");
  machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    return has_rewrite(of, "fuse") ? 0.5 : 1.5;
  };
  EXPECT_EQ(machine.cost(candidate_of(machine.tune(std::nullopt).plan)), 0.5);
}

TEST(ProviderRace, EachModuleCanHaveItsOwnProvider) {
  SimulatedMachine machine;
  machine.prepare();
  machine.inputs.parts = {{.module = "decoder", .steps = true}, {.module = "encoder"}};
  machine.add_rival("cuda");
  machine.cost = [](const Candidate& of) {
    return (of.provider().is_accelerator() ? 0.1 : 0.6) +
           (of.provider("decoder").is_accelerator() ? 0.8 : 0.4);
  };
  const Plan plan = Plan::load(machine.tune(std::nullopt).saved_to);
  EXPECT_EQ(provider_of(candidate_of(plan)), "cuda");
  EXPECT_THAT(plan.module_providers.at("decoder"), ElementsAre("cpu"));
}

/// A transformer with padded batches and enough texts for a lower precision.
struct Recipes {
  explicit Recipes(const std::vector<std::string>& providers) {
    machine.prepare_transformer(200);
    machine.noise = 0;
    machine.inputs.parts[0].padded = true;
    machine.layer_losses = {{"a", 1e-5}};
    for (const std::string& each : providers) machine.add_rival(each);
  }

  Candidate tune() {
    report = machine.tune(std::nullopt);
    return candidate_of(report.plan);
  }

  SimulatedMachine machine;
  TuneReport report;
};

std::vector<std::string> steps_of(const Candidate& candidate) {
  std::vector<std::string> names;
  names.reserve(candidate.rewrites.size());
  for (const Rewrite& each : candidate.rewrites) names.push_back(each.name);
  return names;
}

bool has_option(const Candidate& candidate, const char* option) {
  return contains(candidate.providers[0], option);
}

TEST(RecipeRace, EveryStepOfEveryRecipeIsARewrite) {
  for (const ProviderSpec* provider : all_providers()) {
    for (const Rewrite& step : recipe_of(*provider)) EXPECT_TRUE(is_known(step)) << step.name;
  }
}

TEST(RecipeRace, AnOptionalStepStaysOnlyWhereItPays) {
  for (const double packed : {0.6, 1.3}) {
    Recipes test({"cuda"});
    test.machine.cost = [packed](const Candidate& of) {
      if (of.is_on_cpu()) return 1.0;
      return (has_rewrite(of, "gpu_ops") ? 0.2 : 0.3) * (is_half(of) ? 0.3 : 1) *
             (has_rewrite(of, "packed") ? packed : 1);
    };
    std::vector<std::string> expected{"fuse", "gpu_ops", "fp16"};
    if (packed < 1) expected.emplace_back("packed");
    const Candidate plan = test.tune();
    EXPECT_EQ(steps_of(plan), expected);
    EXPECT_THAT(plan.rewrites.at(2).parameters, HasSubstr("layers"));
    expected.erase(expected.begin() + 2);
    EXPECT_EQ(steps_of(candidate_of(test.report.stricter.at(0))), expected);
  }
}

TEST(RecipeRace, OptionsAreChosenAgainInFp16) {
  Recipes test({"cuda"});
  test.machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    const auto with = [&](const char* option, double cost) {
      return has_option(of, option) ? cost : 1;
    };
    if (!is_half(of)) return 0.3 * with("fuse_conv_bias", 0.8) * with("prefer_nhwc", 1.3);
    return 0.15 * with("fuse_conv_bias", 1.3) * with("prefer_nhwc", 0.7) * with("use_tf32", 0.8) *
           with("enable_cuda_graph", 0.8);
  };
  const Candidate plan = test.tune();
  EXPECT_TRUE(is_half(plan));
  EXPECT_THAT(plan.providers,
              ElementsAre("cuda:enable_cuda_graph=true,prefer_nhwc=true,use_tf32=true"));
  EXPECT_THAT(test.report.stricter.at(0).providers, ElementsAre("cuda:fuse_conv_bias=true"));
}

TEST(RecipeRace, AnOptionThatIsFasterButWrongIsLeftOut) {
  Recipes test({"cuda"});
  test.machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    return (is_half(of) ? 0.1 : 0.3) * (has_option(of, "use_tf32") ? 0.5 : 1);
  };
  test.machine.loss = [](const Candidate& of, const Item&, double of_layers) {
    return has_option(of, "use_tf32") ? 0.1 : of_layers;
  };
  const Candidate plan = test.tune();
  EXPECT_TRUE(is_half(plan));
  EXPECT_FALSE(has_option(plan, "use_tf32"));
}

TEST(RecipeRace, AGraphInFp16MayNeedAnOptionToRunAtAll) {
  Recipes test({"cuda", "tensorrt"});
  test.machine.load_seconds = [](const Candidate& of) {
    if (provider_of(of) == "tensorrt" && has_rewrite(of, "fp16") && !has_option(of, "fp16")) {
      throw Error(ErrorCode::provider, "refused");
    }
    return 0.5;
  };
  test.machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    if (provider_of(of) == "cuda") return is_half(of) ? 0.1 : 0.2;
    return has_rewrite(of, "fp16") && has_rewrite(of, "standard_ops") ? 0.05 : 0.4;
  };
  const Candidate plan = test.tune();
  EXPECT_THAT(steps_of(plan), ElementsAre("standard_ops", "fp16"));
  EXPECT_THAT(plan.providers, ElementsAre("tensorrt:trt_fp16_enable=true"));
}

TEST(RecipeRace, ARecipeThatCannotRunStillLeavesItsPrecision) {
  Recipes test({"cuda"});
  test.machine.load_seconds = [](const Candidate& of) {
    if (has_rewrite(of, "gpu_ops")) throw Error(ErrorCode::crashed, "died");
    return 0.5;
  };
  test.machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    return is_half(of) ? 0.1 : 0.3;
  };
  EXPECT_THAT(steps_of(test.tune()), ElementsAre("fp16"));
}

TEST(RecipeRace, AProviderOfFixedShapesIsNotJudgedWithoutThem) {
  Recipes test({"coreml"});
  test.machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    if (of.settings.length_buckets.empty() || !has_rewrite(of, "coreml_ops")) return 40.0;
    return is_half(of) ? 0.3 : 3;
  };
  EXPECT_EQ(test.machine.cost(test.tune()), 0.3);
}

TEST(RecipeRace, ASoftwareDeviceGetsNoLowerPrecision) {
  Recipes test({"webgpu"});
  test.machine.cost = [](const Candidate& of) { return of.is_on_cpu() ? 1.0 : 30; };
  EXPECT_TRUE(test.tune().is_on_cpu());
  EXPECT_EQ(std::ranges::count(test.report.trials, "x@1.32.0", &Trial::runtime), 1);
}

TEST(ProviderRace, ABatchGrowsPastAPlateauOnADevice) {
  SimulatedMachine machine;
  machine.prepare_rows(4096);
  machine.add_rival("cuda");
  machine.cost = [](const Candidate& of) {
    if (of.is_on_cpu()) return 1.0;
    return of.settings.batch >= 1024 ? 0.01 : 0.02;
  };
  EXPECT_GE(machine.tune(std::nullopt).plan.settings.batch, 1024);
}

TEST(ProviderRace, NamingAProviderDoesNotSlowAModelOfSeveralGraphs) {
  // Without a plan, only a minor decoder stays on the CPU.
  for (const auto& each : {std::pair(0.8, true), std::pair(0.1, true), std::pair(0.8, false)}) {
    const double decoder = each.first;
    const bool minor = each.second;
    SimulatedMachine machine;
    machine.prepare();
    machine.inputs.parts = {{.module = "decoder", .steps = true, .minor = minor},
                            {.module = "encoder"}};
    machine.add_rival("cuda");
    machine.options.providers = {"cuda"};
    machine.cost = [decoder](const Candidate& of) {
      return (of.provider().is_accelerator() ? 0.1 : 2) +
             (of.provider("decoder").is_accelerator() ? decoder : 0.4);
    };
    const Plan plan = machine.tune(std::nullopt).plan;
    EXPECT_TRUE(plan.module_providers.empty());
    EXPECT_EQ(plan.only_by_name, minor && decoder > 0.4);
  }
}

TEST(ProviderRace, APlanFromBeforeTheDeviceWasRacedDoesNotDisplaceIt) {
  SimulatedMachine machine;
  machine.add_rival("cuda");
  machine.load_seconds = [&](const Candidate& of) {
    if (!of.is_on_cpu()) machine.cancel_at = 0;
    return 0.5;
  };
  const TuneReport report = machine.tune();
  EXPECT_TRUE(report.plan.only_by_name);
  EXPECT_THAT(joined(report.notes), HasSubstr("was not raced"));
}

}  // namespace
}  // namespace ortune::test
