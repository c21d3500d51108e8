#include "engine/known_issues.h"

#include <onnx/onnx_pb.h>

#include "base/strings.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

using testing::IsEmpty;

/// One operator, whose second input is a constant of `size` elements with every byte `fill`.
Model with_constant(const char* op, DataType type, std::size_t size, char fill = 1) {
  const std::vector<std::byte> unary = unary_graph(op);
  onnx::ModelProto model;
  model.ParseFromArray(unary.data(), static_cast<int>(unary.size()));
  model.mutable_graph()->mutable_node(0)->add_input("c");
  auto& constant = *model.mutable_graph()->add_initializer();
  constant.set_name("c");
  constant.set_data_type(static_cast<int>(type));
  constant.add_dims(static_cast<std::int64_t>(size));
  constant.set_raw_data(std::string(size * bit_width(type) / 8, fill));
  const std::string text = model.SerializeAsString();
  return Model::from_bytes({bytes_of(text).begin(), bytes_of(text).end()});
}

std::vector<std::string> problems(const Model& model, const char* provider, const char* version,
                                  const Machine& machine = {}) {
  std::vector<std::string> found;
  for (const Finding& each :
       known_issues({model, ProviderChoice::parse(provider), version, machine})) {
    EXPECT_NE(each.remedy, "");
    found.push_back(each.problem);
  }
  return found;
}

auto just(const char* part) { return ElementsAre(HasSubstr(part)); }

TEST(KnownIssues, APlainModelHasNoneAnywhere) {
  const Model model = Model::from_bytes(unary_graph("Relu"));
  for (const char* provider : {"cpu", "cuda", "coreml", "tensorrt"}) {
    for (const char* version : {"1.20.0", "1.23.0", "1.32.0"}) {
      EXPECT_THAT(problems(model, provider, version, {.features = {"avx2"}}), IsEmpty());
    }
  }
}

TEST(KnownIssues, ALargeShapeMattersInTwoReleasesOnAnyProvider) {
  const Model large = with_constant("Split", DataType::int64, 16);
  EXPECT_THAT(problems(large, "cpu", "1.23.0"), just("127 bytes"));
  EXPECT_THAT(problems(large, "cuda", "1.23.1"), just("127 bytes"));
  EXPECT_THAT(problems(large, "cpu", "1.22.1"), IsEmpty());
  EXPECT_THAT(problems(large, "cpu", "1.23.2"), IsEmpty());
  EXPECT_THAT(problems(with_constant("Split", DataType::int64, 15), "cpu", "1.23.0"), IsEmpty());
  EXPECT_THAT(problems(with_constant("Gather", DataType::int64, 16), "cpu", "1.23.0"), IsEmpty());
}

TEST(KnownIssues, ConvIntegerMattersOnlyWithSignedWeightsInOldReleases) {
  const Model model = with_constant("ConvInteger", DataType::int8, 4);
  EXPECT_THAT(problems(model, "cpu", "1.23.2"), just("ConvInteger"));
  EXPECT_THAT(problems(model, "cpu", "1.24.1"), IsEmpty());
  EXPECT_THAT(problems(with_constant("ConvInteger", DataType::uint8, 4), "cpu", "1.23.2"),
              IsEmpty());
}

TEST(KnownIssues, AnUnknownVersionIsNotTakenForAnOldOne) {
  EXPECT_THAT(problems(with_constant("ConvInteger", DataType::int8, 4), "cpu", ""), IsEmpty());
}

TEST(KnownIssues, SaturationNeedsSignedWeightsAndACpuWithoutVnni) {
  const Model model = with_constant("MatMulInteger", DataType::int8, 4, 127);
  const Machine plain{.features = {"avx2"}};
  EXPECT_THAT(problems(model, "cpu", "1.32.0", plain), just("saturate"));
  EXPECT_THAT(problems(model, "cuda", "1.32.0", plain), just("saturate"));
  EXPECT_THAT(problems(model, "cpu:x64quantprecision=false", "1.32.0", plain), just("wrong"));
  EXPECT_THAT(problems(model, "cpu:x64quantprecision=true", "1.32.0", plain), IsEmpty());
  EXPECT_THAT(problems(model, "cpu", "1.32.0", {.features = {"avx2", "avx_vnni"}}), IsEmpty());
  EXPECT_THAT(
      problems(with_constant("MatMulInteger", DataType::uint8, 4, 127), "cpu", "1.32.0", plain),
      IsEmpty());
}

TEST(KnownIssues, QuantisedOperatorsMatterOnCudaAndCoreMl) {
  const Model model = Model::from_bytes(unary_graph("DynamicQuantizeLinear"));
  EXPECT_THAT(problems(model, "cuda", "1.32.0"), just("CUDA has no kernels"));
  EXPECT_THAT(problems(model, "coreml", "1.32.0"), just("no quantised operator"));
  EXPECT_THAT(problems(model, "cpu", "1.32.0"), IsEmpty());
}

TEST(KnownIssues, CoreMlHasTrapsOfItsOwn) {
  const Model external =
      Model::from_bytes(external_scale_graph(), {{"weights.bin", std::string(16, '\0')}});
  EXPECT_THAT(problems(external, "coreml", "1.32.0"), just("external weights"));
  EXPECT_THAT(problems(external, "cuda", "1.32.0"), IsEmpty());
  EXPECT_THAT(problems(with_constant("Reshape", DataType::int64, 2), "coreml", "1.32.0"),
              just("dynamic shape"));

  const Model half = with_constant("Mul", DataType::float16, 4096);
  EXPECT_THAT(problems(half, "coreml", "1.23.2"), just("FP16 operators"));
  EXPECT_THAT(problems(half, "coreml", "1.24.1"), IsEmpty());
  EXPECT_THAT(problems(half, "coreml:RequireStaticInputShapes=true", "1.30.0"),
              just("wrong numbers"));
}

}  // namespace
}  // namespace ortune::test
