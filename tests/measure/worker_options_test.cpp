// Options must reach the worker whole, or tune would check something other than what users run.

#include <cmath>
#include <set>

#include "base/worker_client.h"
#include "measure/child_runner.h"
#include "measure/messages.h"
#include "schema/schema.h"
#include "support/fixtures.h"
#include "tasks/classify/options.h"
#include "tasks/classify_text/options.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"
#include "tasks/rerank/options.h"
#include "tasks/tensors/options.h"
#include "tasks/transcribe/options.h"
#include "workflows/option_tables.h"

namespace ortune::test {
namespace {

OptionValue other_than_default(const OptionField& field) {
  const OptionValue usual = field.default_value();
  switch (field.kind) {
    case OptionKind::flag: return usual != OptionValue(true);
    case OptionKind::integer:
    case OptionKind::bytes: return std::int64_t{usual == OptionValue(std::int64_t{3}) ? 4 : 3};
    case OptionKind::number:
    case OptionKind::share:
    case OptionKind::seconds: return 0.375;
    case OptionKind::text:
    case OptionKind::path: return "some " + std::string(field.name);
    case OptionKind::choice:
      return usual == OptionValue(field.choices.back()) ? field.choices.front()
                                                        : field.choices.back();
    case OptionKind::texts: return std::vector<std::string>{"one", "two"};
    case OptionKind::providers: return std::vector<std::string>{"cuda:device_id=1", "cpu"};
    case OptionKind::sizes: return std::vector{2, 8};
    case OptionKind::channels: return std::array{0.25, 0.5, 0.75};
    case OptionKind::text_by_choice:
      return std::map<std::string, std::string>{{field.choices.back(), "é: "}};
    case OptionKind::number_by_name: return std::map<std::string, double>{{"y", 0.5}};
    case OptionKind::shape_by_name: return std::map<std::string, Shape>{{"x", {2, 3}}};
    case OptionKind::range_by_name: return std::map<std::string, DimensionRange>{{"n", {1, 2, 3}}};
    case OptionKind::recipe: return Recipe{{{"int8", "encoder", R"({"layers":{}})"}}};
    case OptionKind::nested: return OptionValues::of(SessionOptions{.runtime = "cpu@1.2.3"});
    case OptionKind::unset: break;
  }
  return {};
}

template <class Options>
Options with_every_field_set() {
  OptionValues values;
  for (const OptionField& field : schema_of<Options>().fields) {
    values = values.with(field.name, other_than_default(field));
  }
  const auto options = values.as<Options>();
  EXPECT_EQ(OptionValues::of(options).names().size(), schema_of<Options>().fields.size())
      << "a field of `" << schema_of<Options>().title << "` still has its default";
  return options;
}

class WorkerOptions : public testing::Test {
 public:
  std::pair<TaskRequest, LoadOptions> echo(const TaskRequest& request, const LoadOptions& options) {
    const Json reply =
        worker.call(kMeasure, {{"operation", "echo"}, {"request", request}, {"options", options}});
    return {reply.at("request").get<TaskRequest>(), reply.at("options").get<LoadOptions>()};
  }

  template <class Options>
  void expect_to_arrive() {
    const OptionValues sent = OptionValues::of(with_every_field_set<Options>());
    const TaskRequest back = echo({.options = sent, .defaults = sent}, {}).first;
    EXPECT_EQ(OptionValues::of(back.options.as<Options>()).text(), sent.text());
    EXPECT_EQ(back.defaults.text(), sent.text());
    covered.insert(&schema_of<Options>());
  }

  WorkerClient worker{Context()};
  std::set<const Schema*> covered;
};

TEST_F(WorkerOptions, EveryFieldOfEveryTableArrives) {
  expect_to_arrive<EmbedOptions>();
  expect_to_arrive<RerankTaskOptions>();
  expect_to_arrive<ClassifyTaskOptions>();
  expect_to_arrive<TextClassifyTaskOptions>();
  expect_to_arrive<TranscribeOptions>();
  expect_to_arrive<TensorsTaskOptions>();
  for (const TaskSpec* task : all_tasks())
    EXPECT_TRUE(covered.contains(task->options)) << task->name;

  expect_to_arrive<Settings>();
  expect_to_arrive<Gate>();
  expect_to_arrive<ContextOptions>();
  expect_to_arrive<ModelOptions>();
  expect_to_arrive<BatcherOptions>();
  expect_to_arrive<TuneOptions>();
  expect_to_arrive<BenchOptions>();
  expect_to_arrive<DoctorOptions>();
  expect_to_arrive<InstallOptions>();
}

TEST_F(WorkerOptions, EveryFieldOfHowToLoadArrives) {
  const auto session = with_every_field_set<SessionOptions>();
  const auto [request, options] = echo(
      {.name = "some", .inputs = {InputKind::audio}, .ranges = session.ranges, .only_times = true},
      {session, {{"decoder", session}}, Callers::many, true});
  EXPECT_EQ(OptionValues::of(options.session).text(), OptionValues::of(session).text());
  EXPECT_EQ(OptionValues::of(options.modules.at("decoder")).text(),
            OptionValues::of(session).text());
  EXPECT_EQ(options.session.recipe, session.recipe);
  EXPECT_EQ(options.callers, Callers::many);
  EXPECT_TRUE(options.trust_batching);
  EXPECT_EQ(request.name, "some");
  EXPECT_THAT(request.inputs, ElementsAre(InputKind::audio));
  EXPECT_EQ(OptionValues::of(request.ranges).text(), OptionValues::of(session.ranges).text());
  EXPECT_TRUE(request.only_times);
}

TEST_F(WorkerOptions, DimensionsAndPromptsShapeTheAnswersThatTheGateSees) {
  const Context context;
  const EmbedOptions options{.dimensions = 2, .prompts = {{TextKind::plain, "b "}}};
  const Workload work{open_task(context, letters_model(), {.options = OptionValues::of(options)}),
                      {Text{"a"}}};
  const Results answers = child_runner(context)
                              ->load(work, {}, INFINITY)
                              ->answer(work.items, Calls::as_timed, INFINITY)
                              .answers;
  const std::vector<float> vector = values<float>(answers.at(0).at(0).tensor);
  ASSERT_EQ(vector.size(), 2);
  EXPECT_GT(vector[1], 0);  // The direction of `b`.
  EXPECT_EQ(vector[0], vector[1]);
}

}  // namespace
}  // namespace ortune::test
