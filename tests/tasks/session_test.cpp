#include "ortune/session.h"

#include <algorithm>
#include <array>
#include <future>
#include <numeric>

#include "base/strings.h"
#include "ortune/runtime.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

Session session_for(const std::string& op, const Overrides& overrides = {.threads = 1},
                    DataType type = DataType::float32) {
  return {Context(), Model::from_bytes(unary_graph(op, type)), {.overrides = overrides}};
}

TEST(Runtime, IsThePinnedOneWithTelemetryOff) {
  EXPECT_EQ(Runtime::open(Context()).id(), "cpu@1.32.0");
  EXPECT_STREQ(std::getenv("ORT_DISABLE_TELEMETRY"), "1");
}

TEST(Session, ResultsOutliveIt) {
  const Tensors outputs = session_for("Neg").run({{"x", floats({1, 2, 3, 4}, {1, 4})}});
  EXPECT_EQ(outputs[0].name, "y");
  EXPECT_THAT(values<float>(outputs[0].tensor), ElementsAre(-1, -2, -3, -4));
}

TEST(Session, ReadsAndWritesTheCallersMemory) {
  std::array<float, 4> input{1, 2, 3, 4};
  std::array<float, 4> output{};
  const Tensors inputs{{"x", Tensor::view(input, {1, 4})}};
  const Tensors outputs{{"y", Tensor::view(output, {1, 4})}};
  input[0] = 7;
  session_for("Neg").run_into(inputs, outputs);
  EXPECT_THAT(output, ElementsAre(-7, -2, -3, -4));
}

TEST(Session, RefusesAnOutputBufferThatDoesNotFit) {
  const Session session = session_for("Neg");
  const Tensors inputs{{"x", Tensor(DataType::float32, {2, 4})}};
  expect_error(ErrorCode::invalid_input, "does not fit",
               [&] { session.run_into(inputs, {{"y", Tensor(DataType::int32, {2, 4})}}); });
  EXPECT_THROW(session.run_into(inputs, {{"y", Tensor(DataType::float32, {1, 4})}}), Error);
  expect_error(ErrorCode::invalid_input, "no output `z`",
               [&] { session.run_into(inputs, {{"z", Tensor(DataType::float32, {2, 4})}}); });
}

TEST(Session, CarriesStringsWithAnyBytes) {
  const std::vector<std::string> texts{"", "é", std::string("a\0b", 3), "long enough to allocate"};
  const Tensor output = session_for("Identity", {.threads = 1}, DataType::string)
                            .run({{"x", Tensor::from_strings(texts, {1, 4})}})[0]
                            .tensor;
  EXPECT_EQ(std::vector(output.strings().begin(), output.strings().end()), texts);
}

TEST(Session, TakesExternalWeightsFromMemory) {
  const Tensor weights = floats({1, 10, 100, 1000}, {4});
  const std::string content(text_of(weights.bytes()));
  const Model model = Model::from_bytes(external_scale_graph(), {{"weights.bin", content}});
  const Tensors outputs = Session(Context(), model, {.overrides = {.threads = 1}})
                              .run({{"x", floats({2, 2, 2, 2}, {1, 4})}});
  EXPECT_THAT(values<float>(outputs[0].tensor), ElementsAre(2, 20, 200, 2000));

  const std::string other(content.size(), '\0');
  EXPECT_NE(Model::from_bytes(external_scale_graph(), {{"weights.bin", other}}).digest(),
            model.digest());
  expect_error(ErrorCode::invalid_model, "`weights.bin` is missing",
               [] { Model::from_bytes(external_scale_graph()); });
}

TEST(Session, GivesEachOfManyThreadsItsOwnAnswer) {
  const Session session = session_for("Neg", {.threads = 2, .streams = 2, .batch = 3});
  const auto caller = [&](int id) {
    for (std::int64_t rows = 0; rows < 40; ++rows) {
      std::vector<float> input(static_cast<std::size_t>(rows) * 4);
      std::iota(input.begin(), input.end(), static_cast<float>(id * 1000));
      const Tensor output = session.run({{"x", Tensor::view(input, {rows, 4})}})[0].tensor;
      for (float& value : input) value = -value;
      if (values<float>(output) != input) return false;
    }
    return true;
  };
  std::vector<std::future<bool>> callers(6);
  for (int id = 0; auto& each : callers) each = std::async(std::launch::async, caller, id++);
  for (auto& each : callers) EXPECT_TRUE(each.get());
}

/// Runs calls from `callers` threads, each large enough for the runtime to cut it into pieces.
bool answers_many_callers(const Session& session, int callers) {
  constexpr std::int64_t kRows = 20'000;
  std::vector<std::future<bool>> results(callers);
  for (float id = 0; auto& each : results) {
    each = std::async(std::launch::async, [&session, value = ++id] {
      const Tensor input = floats(std::vector(kRows * 4, value), {kRows, 4});
      const Tensor output = session.run({{"x", input}})[0].tensor;
      return std::ranges::count(output.data<float>(), -value) == kRows * 4;
    });
  }
  return std::ranges::all_of(results, &std::future<bool>::get);
}

TEST(Session, LendsThreadsWhileOtherSessionsComeAndGo) {
  const Overrides lending{.threads = 3, .streams = 3, .batch = 10'000, .lend_threads = true};
  const Session lasting = session_for("Neg", lending);
  auto others = std::async(std::launch::async, [&] {
    bool right = true;
    for (int i = 0; i < 5; ++i) right &= answers_many_callers(session_for("Neg", lending), 3);
    return right;
  });
  for (const int callers : {1, 4, 2, 6, 1}) EXPECT_TRUE(answers_many_callers(lasting, callers));
  EXPECT_TRUE(others.get());
}

TEST(Session, NeverSubstitutesAProvider) {
  expect_error(ErrorCode::provider, "`cuda`", [] {
    Session(Context(), Model::from_bytes(unary_graph("Neg")), {.providers = {"cuda", "cpu"}});
  });
}

TEST(Session, TheFingerprintFollowsTheNumbersAndNotTheThreads) {
  const std::string base = session_for("Neg").fingerprint();
  EXPECT_EQ(session_for("Neg", {.threads = 2, .streams = 2, .batch = 1}).fingerprint(), base);
  EXPECT_NE(session_for("Abs").fingerprint(), base);
}

}  // namespace
}  // namespace ortune::test
