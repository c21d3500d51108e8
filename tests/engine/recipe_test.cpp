// A plan on a machine that it was not tuned on.

#include <cmath>

#include "base/base64.h"
#include "base/json.h"
#include "engine/recipe_check.h"
#include "engine/rewritten.h"
#include "graph/document.h"
#include "hardware/machine.h"
#include "ortune/session.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

constexpr std::int64_t kWidth = 64;

Tensor waves(std::int64_t rows) {
  std::vector<float> numbers(rows * kWidth);
  for (std::size_t i = 0; i < numbers.size(); ++i) numbers[i] = std::sin(static_cast<float>(i * i));
  return floats(numbers, {rows, kWidth});
}

Model linear_model() {
  Document document{.opsets = {{"", 17}}};
  const std::vector<Dimension> shape{{.name = "rows"}, {kWidth}};
  document.graph = {.name = "linear",
                    .inputs = {{{.name = "x", .type = DataType::float32, .shape = shape}}},
                    .outputs = {{{.name = "y", .type = DataType::float32, .shape = shape}}},
                    .initializers = {{"w", {waves(kWidth)}}},
                    .nodes = {{.op = "MatMul", .inputs = {"x", "w"}, .outputs = {"y"}}}};
  return model_of(document);
}

class ForeignPlan : public testing::Test {
 public:
  ForeignPlan() {
    const Runtime runtime = Runtime::open(context);
    plan.runtime = runtime.id();
    plan.recipe.samples = make_samples(context, runtime, model, plan.recipe,
                                       {.providers = Providers(1)}, {{"x", waves(200)}});
  }

  [[nodiscard]] Session open() const {
    plan.save(scratch.path() / "plan.json");
    return {context, model, {.plan_file = scratch.path() / "plan.json"}};
  }

  Scratch scratch;
  std::string log;
  Context context{[this] {
    ContextOptions options = Context().options();
    options.log = [this](LogLevel, std::string_view text) { log += text; };
    return options;
  }()};
  Model model = linear_model();
  Plan plan{.model_digest = model.digest(),
            .task = "tensors",
            .accuracy = Accuracy::close,
            .recipe = {{{"int8"}}},
            .providers = {"cpu"},
            .settings = {.threads = 7},
            .machine = {.cpu = "another", .cores = probe_machine().cores}};
};

TEST_F(ForeignPlan, KeepsItsRecipeButNotItsSettings) {
  const Session session = open();
  EXPECT_EQ(session.configuration().recipe, plan.recipe);
  EXPECT_EQ(session.configuration().settings.threads, probe_machine().cores);
  EXPECT_THAT(log, HasSubstr("passed its check here"));
  EXPECT_NE(session.fingerprint(), Session(context, model).fingerprint());
}

TEST_F(ForeignPlan, LosesARecipeThatIsWorseHere) {
  Json samples = Json::parse(plan.recipe.samples);
  samples["outputs"] = samples["reference"];
  plan.recipe.samples = samples.dump();
  const Session session = open();
  EXPECT_TRUE(session.configuration().recipe.rewrites.empty());
  EXPECT_THAT(log, HasSubstr("dropped, since its error on its samples"));
  EXPECT_EQ(session.fingerprint(), Session(context, model).fingerprint());
}

TEST_F(ForeignPlan, LosesARecipeThatCannotBeChecked) {
  for (const char* samples : {"", "{}", R"({"inputs": [{"shape": [-1], "data": "!"}]})"}) {
    plan.recipe.samples = samples;
    EXPECT_TRUE(open().configuration().recipe.rewrites.empty()) << samples;
  }
}

TEST_F(ForeignPlan, WithDamagedScalesIsAnError) {
  plan.machine = probe_machine();
  plan.recipe.rewrites[0].parameters = R"({"layers": {"y": {"activation_top": 255,
      "zero_point": 128, "narrow": true, "smoothing": "AACAPw=="}}})";
  expect_error(ErrorCode::invalid_plan, "damaged", [&] { std::ignore = open(); });
}

TEST(Base64, IsTheStandardOne) {
  for (const auto& [bytes, text] :
       std::map<std::string, std::string>{{"", ""},
                                          {"f", "Zg=="},
                                          {"fo", "Zm8="},
                                          {"foo", "Zm9v"},
                                          {"\xff\xfe\xfd\xfc", "//79/A=="}}) {
    EXPECT_EQ(encode_base64(bytes), text);
    EXPECT_EQ(decode_base64(text), bytes);
  }
  EXPECT_EQ(decode_base64("Zg="), std::nullopt);
  EXPECT_EQ(decode_base64("Z=g="), std::nullopt);
}

}  // namespace
}  // namespace ortune::test
