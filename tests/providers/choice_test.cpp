#include "providers/choice.h"

#include "base/strings.h"
#include "providers/wiring.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

void expect_rejected(const std::string& text, const std::string& part) {
  expect_error(ErrorCode::invalid_argument, part, [&] { ProviderChoice::parse(text); });
}

TEST(ProviderChoice, HasOneTextForEverySpelling) {
  for (const char* text : {"cuda:use_tf32=0,device_id=01", "CUDA:device_id=1, use_tf32=OFF",
                           "CUDAExecutionProvider:device_id=1,use_tf32=false"}) {
    EXPECT_EQ(ProviderChoice::parse(text).text(), "cuda:device_id=1,use_tf32=false");
  }
}

TEST(ProviderChoice, KeepsCommasThatBelongToAValue) {
  const auto choice = ProviderChoice::parse(
      R"(openvino:load_config={"CPU":{"A":"1","B":"2"}},device_type=HETERO:GPU,CPU)");
  EXPECT_EQ(choice.options.at("load_config"), R"({"CPU":{"A":"1","B":"2"}})");
  EXPECT_EQ(choice.options.at("device_type"), "HETERO:GPU,CPU");
}

TEST(ProviderChoice, RefusesWhatItsTextCouldNotHold) {
  expect_rejected("cuda:raw.a*b=1,device_id=1", "cannot be told");
  ProviderChoice choice = ProviderChoice::parse("cuda");
  expect_error(ErrorCode::invalid_argument, "cannot be told",
               [&] { choice.set("raw.a", "1,b=2"); });
}

TEST(ProviderChoice, NamesTheNearestMatch) {
  expect_rejected("cdua", "did you mean `cuda`?");
  expect_rejected("cuda:devise_id=1", "did you mean `device_id`?");
  expect_rejected("tensorrt:fp16=1", "did you mean `trt_fp16_enable`?");
  expect_rejected("coreml:MLComputeUnits=CPUAndGUP", "did you mean `CPUAndGPU`?");
}

TEST(ProviderChoice, ChecksTypesAndRanges) {
  expect_rejected("tensorrt:trt_builder_optimization_level=6", "0 to 5");
  expect_rejected("cuda:device_id=-1", "0 or more");
  expect_rejected("cuda:use_tf32=maybe", "true or false");
  expect_rejected("cuda:use_tf32", "it has no value");
  expect_rejected("cuda:gpu_mem_limit=99999999999TB", "a size");
  expect_rejected("plugin", "library=PATH");
  expect_rejected("openvino:device_type=CPU,num_streams", "`NPU`");
  EXPECT_EQ(ProviderChoice::parse("openvino:device_type=auto:gpu.1,cpu").text(),
            "openvino:device_type=AUTO:GPU.1,CPU");
}

TEST(Providers, RejectsListsThatCannotBeFollowed) {
  for (const std::vector<std::string>& list :
       {std::vector<std::string>{"cpu", "cuda"}, {"cuda", "cuda:device_id=1"}, {"auto", "cuda"}}) {
    expect_error(ErrorCode::invalid_argument, "together", [&] { parse_providers(list); });
  }
}

TEST(ProviderRows, DefaultsAndTunedValuesAreValidAndHaveHelp) {
  for (const ProviderSpec* spec : all_providers()) {
    for (const OptionSpec& option : spec->options) {
      SCOPED_TRACE(option.key);
      EXPECT_FALSE(option.help.empty());
      ProviderChoice choice{.spec = spec};
      if (!option.value.empty()) choice.set(option.key, option.value);
      EXPECT_FALSE(choice.is_lossy());
      if (option.tuning.empty()) continue;
      for (const std::string& value : split(option.tuning, '|')) choice.set(option.key, value);
      EXPECT_EQ(choice.is_lossy(), option.lossy);
    }
  }
}

TEST(Wiring, APluginIsNotToldWhichDeviceItWasHanded) {
  const Wiring wiring = wire(ProviderChoice::parse("openvino:device_type=GPU"), 32, true);
  EXPECT_EQ(wiring.route, Route::plugin);
  EXPECT_FALSE(wiring.options.contains("device_type"));
}

TEST(Wiring, WhatTheUserSetsBeatsWhatIsSupplied) {
  const Wiring wiring = wire(ProviderChoice::parse("openvino:cache_dir=mine"), 32, false,
                             {{Role::cache_folder, "store"}});
  EXPECT_EQ(wiring.options.at("cache_dir"), "mine");
}

}  // namespace
}  // namespace ortune::test
