#include "workflows/placement.h"

#include "support/fixtures.h"

namespace ortune::test {
namespace {

Placement place(const std::string& provider, std::vector<NodeRun> nodes, std::string log = {},
                const std::vector<std::string>& open = {}) {
  return make_placement({.call = {std::move(nodes), 10}, .log = std::move(log)},
                        {ProviderChoice::parse(provider)}, open);
}

TEST(Placement, AccountsForTheWholeCallAndSetsShapesApart) {
  const Placement placement = place("cuda", {{"a", "Conv", "cuda", 2},
                                             {"s", "Gather", "cpu", 0.5, {"int64"}, true},
                                             {"b", "Relu", "cuda", 1},
                                             {"out", "MemcpyToHost", "cuda", 1},
                                             {"q", "DynamicQuantizeLinear", "cpu", 1.5},
                                             {"in", "MemcpyFromHost", "cuda", 1},
                                             {"c", "Conv", "cuda", 1}});
  EXPECT_DOUBLE_EQ(placement.share_of("cuda:device_id=1"), 0.8);
  EXPECT_DOUBLE_EQ(placement.share_of("cpu"), 0.2);
  EXPECT_DOUBLE_EQ(placement.unattributed_seconds, 2);
  EXPECT_EQ(placement.providers[0].nodes, 3);
  EXPECT_EQ(placement.providers[0].partitions, 2);
  EXPECT_EQ(placement.copies.size(), 2);
  EXPECT_THAT(placement.operators[0].nodes, ElementsAre("a", "c"));
  EXPECT_THAT(placement.shape_arithmetic.at(0).nodes, ElementsAre("s"));
  ASSERT_EQ(placement.left_on_cpu.size(), 1);
  EXPECT_THAT(placement.left_on_cpu[0].reason, HasSubstr("INT8"));
}

TEST(Placement, AProviderThatRanNothingHasNoShare) {
  const Placement placement = place("coreml", {{"r", "Reshape", "cpu", 1}}, "", {"batch"});
  EXPECT_EQ(placement.share_of("coreml"), 0);
  EXPECT_EQ(placement.share_of("cpu"), 1);
  EXPECT_THAT(placement.left_on_cpu.at(0).reason, HasSubstr("`batch`"));
  EXPECT_THAT(placement.left_on_cpu.at(0).remedy, HasSubstr("--dim"));
}

TEST(Placement, TheOverheadOfCpuNodesIsNotTheDevices) {
  const Placement placement =
      place("webgpu", {{"a", "Relu", "webgpu", 1},
                       {.name = "b", .op = "Det", .provider = "cpu", .seconds = 2, .gap = 6}});
  EXPECT_DOUBLE_EQ(placement.share_of("webgpu"), 0.2);
}

TEST(Placement, TakesReasonsFromTheLog) {
  const Placement placement =
      place("cuda", {{"d", "Det", "cpu", 2, {"double"}}, {"e", "Equal", "cpu", 1}},
            "CUDA kernel not found in registries for Op type: Det node name: d\n"
            "ORT optimization- Force fallback to CPU execution for node: e because ...\n");
  EXPECT_THAT(placement.left_on_cpu.at(0).reason,
              HasSubstr("no kernel for this operator on double"));
  EXPECT_THAT(placement.left_on_cpu.at(1).reason, HasSubstr("cheaper"));
}

TEST(Placement, ReadsTheComputePlan) {
  const Placement placement = place(
      "coreml", {{"CoreML_1", "CoreML_1", "coreml", 1}},
      "Operation: ios17.conv, Device Usage: <MLNeuralEngineComputeDevice: 0x1>, Estimated Cost: "
      "0.500000\n"
      "Operation: ios17.add, Device Usage: <MLGPUComputeDevice: 0x2> Apple M2, Estimated Cost: "
      "0.375000\n"
      "Operation: ios17.cast, Device Usage: <MLCPUComputeDevice: 0x3>, Estimated Cost: 0.125000\n");
  EXPECT_EQ(placement.compute_plan, (std::map<std::string, double>{
                                        {"cpu", 0.125}, {"gpu", 0.375}, {"neural_engine", 0.5}}));
}

TEST(Profile, ALoopDoesNotCountItsBodyTwice) {
  const auto calls = parse_profile(R"([
    {"cat": "Node", "name": "before_kernel_time", "ts": 0, "dur": 10, "args": {"op_name": "Neg"}},
    {"cat": "Node", "name": "inner_kernel_time", "ts": 10, "dur": 30, "args": {"op_name": "Add"}},
    {"cat": "Node", "name": "loop_kernel_time", "ts": 10, "dur": 40, "args": {"op_name": "Loop"}},
    {"cat": "Session", "name": "model_run", "ts": 0, "dur": 60}])");
  EXPECT_NEAR(calls.at(0).nodes.at(2).seconds, 10e-6, 1e-12);
}

}  // namespace
}  // namespace ortune::test
