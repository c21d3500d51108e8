// Options must reach the worker whole, or tune would check something other than what users run.

#include <cmath>
#include <set>

#include "base/channel.h"
#include "base/worker_client.h"
#include "measure/messages.h"
#include "schema/schema.h"
#include "support/fixtures.h"
#include "support/option_values.h"
#include "tasks/classify/options.h"
#include "tasks/classify_text/options.h"
#include "tasks/detect/options.h"
#include "tasks/embed/options.h"
#include "tasks/embed_image/options.h"
#include "tasks/list.h"
#include "tasks/rerank/options.h"
#include "tasks/tensors/options.h"
#include "tasks/transcribe/options.h"
#include "workflows/option_tables.h"

namespace ortune::test {
namespace {

template <class Options>
Options with_every_field_set() {
  OptionValues values;
  for (const OptionField& field : schema_of<Options>().fields) {
    values = values.with(field.name, unusual_value(field));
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
  expect_to_arrive<ImageEmbedOptions>();
  expect_to_arrive<DetectOptions>();
  expect_to_arrive<TensorsTaskOptions>();
  for (const TaskSpec* task : all_tasks()) {
    EXPECT_TRUE(covered.contains(task->options)) << task->name;
  }

  expect_to_arrive<Settings>();
  expect_to_arrive<Overrides>();
  expect_to_arrive<ShapeRanges>();
  expect_to_arrive<SessionOptions>();
  expect_to_arrive<Gate>();
  expect_to_arrive<ContextOptions>();
  expect_to_arrive<ModelOptions>();
  expect_to_arrive<BatcherOptions>();
  expect_to_arrive<TuneOptions>();
  expect_to_arrive<BenchOptions>();
  expect_to_arrive<DoctorOptions>();
  expect_to_arrive<InstallOptions>();
}

// These structs have no table. The bindings below stop compiling when one of them gains a member,
// which must then be added to its message in src/measure/messages.h or messages.cpp.

TEST_F(WorkerOptions, EveryFieldOfHowToLoadArrives) {
  const auto sent = with_every_field_set<SessionOptions>();
  const auto embed = OptionValues::of(with_every_field_set<EmbedOptions>());
  const auto rerank = OptionValues::of(with_every_field_set<RerankTaskOptions>());
  const auto [request, how] = echo({"some", embed, rerank, {InputKind::audio}, sent.ranges, true},
                                   {sent, {{"decoder", sent}}, Callers::many, true});

  const auto& [name, options, defaults, inputs, ranges, only_times] = request;
  EXPECT_EQ(name, "some");
  EXPECT_EQ(options.text(), embed.text());
  EXPECT_EQ(defaults.text(), rerank.text());
  EXPECT_THAT(inputs, ElementsAre(InputKind::audio));
  EXPECT_EQ(ranges, sent.ranges);
  EXPECT_TRUE(only_times);

  const auto& [session, modules, callers, trust_batching] = how;
  EXPECT_EQ(OptionValues::of(session).text(), OptionValues::of(sent).text());
  EXPECT_EQ(session.recipe, sent.recipe);
  EXPECT_EQ(OptionValues::of(modules.at("decoder")).text(), OptionValues::of(sent).text());
  EXPECT_EQ(callers, Callers::many);
  EXPECT_TRUE(trust_batching);
}

Json through_the_channel(const Json& message) {
  std::string bytes = encode_message(message);
  return take_message(bytes).value_or(Json());
}

TEST(WorkerMessages, EveryFieldOfAWorkloadSurvives) {
  const Context context;
  const OptionValues options = OptionValues::of(EmbedOptions{.dimensions = 2});
  const Workload sent{
      open_task(context, letters_model(), {.options = options}), {Text{"a", "b"}}, {3}, 4, 5};
  const auto [task, items, rows, call_size, callers] =
      workload_from(context, through_the_channel(to_message(sent)));
  EXPECT_EQ(task->request().options.text(), sent.task->request().options.text());
  EXPECT_EQ(items_message(items), items_message(sent.items));
  EXPECT_EQ(std::get<Text>(items.at(0)).query, "b");
  EXPECT_EQ(rows, sent.rows);
  EXPECT_EQ(call_size, sent.call_size);
  EXPECT_EQ(callers, sent.callers);
}

TEST(WorkerMessages, EveryFieldOfAGraphRunSurvives) {
  const Candidate tried{
      "cpu@1.2.3", "/some/library", {"cuda"}, {{"fuse"}}, with_every_field_set<Settings>()};
  const ShapeRanges allowed{.dims = {{"batch", {1, 2, 4}}}};
  const Promises promised{"mask", Pooling::max, "tokens", true};
  const Tensors feed{{"x", floats({1, 2}, {1, 2})}};
  const Model negation = Model::from_bytes(unary_graph("Neg"));
  const GraphRun sent{negation, tried, allowed, false, promised, {feed}};
  const auto [model, candidate, ranges, cache, promises, feeds] =
      graph_run_from(through_the_channel(to_message(sent)));
  EXPECT_EQ(model.digest(), sent.model.digest());
  EXPECT_EQ(candidate, tried);
  EXPECT_EQ(ranges, allowed);
  EXPECT_FALSE(cache);
  EXPECT_THAT(values<float>(feeds.at(0).at(0).tensor), ElementsAre(1, 2));

  const auto& [mask, pooling, tokens, reads_padding] = promises;
  EXPECT_TRUE(reads_padding);
  EXPECT_EQ(mask, "mask");
  EXPECT_EQ(pooling, Pooling::max);
  EXPECT_EQ(tokens, "tokens");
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
