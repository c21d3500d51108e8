#include "ortune/model_config.h"

#include "base/strings.h"
#include "ortune/embedder.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

class TwoModules : public testing::Test {
 protected:
  Model open(const std::string& module) {
    const std::vector<std::byte> graph = unary_graph("Neg");
    folder_.write("onnx/encoder_model.onnx", text_of(graph));
    folder_.write("onnx/decoder_model.onnx", text_of(graph));
    return Model::open({}, folder_.path().string(), {.module = module});
  }

 private:
  Scratch folder_;
};

TEST_F(TwoModules, AModuleBeatsAllAndTheCallerBeatsBoth) {
  const ModelConfig config =
      ModelConfig()
          .module("encoder",
                  {.providers = {"tensorrt:trt_fp16_enable=true"}, .overrides = {.threads = 1}})
          .all({.providers = {"cpu"}, .overrides = {.threads = 4, .arena = false}});
  const SessionOptions encoder = config.options_for({}, open("encoder"));
  EXPECT_THAT(encoder.providers, ElementsAre("tensorrt:trt_fp16_enable=true"));
  EXPECT_EQ(encoder.overrides.threads, 1);
  EXPECT_EQ(encoder.overrides.arena, false);
  const SessionOptions decoder =
      config.options_for({}, open("decoder"), {.overrides = {.threads = 2}});
  EXPECT_THAT(decoder.providers, ElementsAre("cpu"));
  EXPECT_EQ(decoder.overrides.threads, 2);
}

TEST_F(TwoModules, AnUnknownModuleIsAnError) {
  expect_error(ErrorCode::invalid_config, "did you mean `encoder`?", [&] {
    std::ignore = ModelConfig().module("encodre", {}).options_for({}, open("decoder"));
  });
  expect_error(ErrorCode::not_found, "did you mean `decoder`?", [&] { open("decodr"); });
}

TEST_F(TwoModules, TypedTaskOptionsComeFromAFile) {
  Scratch project;
  project.write("ortune.toml", "accuracy = 'close'\npooling = 'cls'\nmax_tokens = 8\ntop = 2\n");
  const ModelConfig config = ModelConfig::load(project.path() / "ortune.toml");
  const Model model = open("encoder");
  const EmbedOptions options = config.task_options_for({}, model, EmbedOptions{.max_tokens = 4});
  EXPECT_EQ(options.pooling, Pooling::cls);
  EXPECT_EQ(options.max_tokens, 4);
  EXPECT_EQ(config.options_for({}, model).accuracy, Accuracy::close);
}

TEST(ModuleName, LeavesOutWhatExportersAdd) {
  EXPECT_EQ(Model::module_name("onnx/decoder_model_merged.onnx"), "decoder_merged");
  EXPECT_EQ(Model::module_name("unet/model.onnx"), "unet");
  EXPECT_EQ(Model::module_name("onnx/model.onnx"), "model");
  EXPECT_EQ(Model::module_name("my_modelling.onnx"), "my_modelling");
}

}  // namespace
}  // namespace ortune::test
