// Every field of every table, through JSON and ortune.toml.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/json.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "config/configured.h"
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
#include "tasks/transcribe/options.h"
#include "workflows/option_tables.h"

namespace ortune::test {
namespace {

struct AnyMember {
  template <class T>
  operator T() const {  // NOLINT(misc-explicit-constructor)
    std::abort();
  }
};

/// The bases and members of an aggregate: the most initialisers that it takes.
template <class Options, class... Members>
constexpr std::size_t member_count_of() {
  if constexpr (requires { Options{Members()..., AnyMember()}; }) {
    return member_count_of<Options, Members..., AnyMember>();
  } else {
    return sizeof...(Members);
  }
}

/// Sends `values` through text into a struct, and reads them back from it.
using RoundTrip = OptionValues (*)(const OptionValues& values);

void check_table(const Schema& schema, std::size_t members, RoundTrip round_trip) {
  SCOPED_TRACE(schema.title);
  EXPECT_EQ(schema.member_count, members) << "give each member a row, or list it in unnamed()";
  EXPECT_TRUE(round_trip({}).empty());
  for (const OptionField& field : schema.fields) {
    SCOPED_TRACE(field.name);
    EXPECT_EQ(schema.find(field.name), &field) << "two rows have this name";
    const OptionValue value = unusual_value(field);
    ASSERT_TRUE(value != field.default_value());
    const OptionValues back = round_trip(OptionValues().with(field.name, value));
    EXPECT_TRUE(back.get(field) == value) << back.text();
    EXPECT_EQ(round_trip(back).text(), back.text());
  }
}

template <class... Options>
void check_tables() {
  (check_table(schema_of<Options>(), member_count_of<Options>(),
               [](const OptionValues& values) {
                 return OptionValues::of(OptionValues::parse(values.text()).as<Options>());
               }),
   ...);
}

TEST(OptionTables, EveryMemberHasARowThatSurvivesJson) {
  check_tables<EmbedOptions, RerankOptions, RerankTaskOptions, ClassifyOptions, ClassifyTaskOptions,
               TextClassifyOptions, TextClassifyTaskOptions, TranscribeOptions, Settings, Overrides,
               ShapeRanges, Gate, SessionOptions, ContextOptions, ModelOptions, BatcherOptions,
               TuneOptions, ImageEmbedOptions, DetectOptions, BenchOptions, DoctorOptions,
               InstallOptions>();
}

std::string toml_of(const Json& value) {
  if (!value.is_object()) return dump_json(value);
  return fmt::format("{{ {} = {} }}", value.begin().key(), dump_json(value.front()));
}

TEST(OptionTables, EveryTaskOptionAndSettingCanBeSetInAFile) {
  // It would beat the file.
  const std::string detector = platform::get_variable("ORTUNE_VAD").value_or("");
  platform::set_variable("ORTUNE_VAD", "");
  Scratch folder;
  const Model model = Model::from_bytes(unary_graph("Neg"));
  std::vector<const Schema*> schemas{&schema_of<SessionOptions>()};
  for (const TaskSpec* task : all_tasks()) schemas.push_back(task->options);
  for (const Schema* schema : schemas) {
    for (const OptionField& field : schema->fields) {
      if (field.is(mark::kInternal) || field.kind == OptionKind::recipe) continue;
      SCOPED_TRACE(field.name);
      const OptionValues given = OptionValues().with(field.name, unusual_value(field));
      folder.write("ortune.toml",
                   fmt::format("{} = {}\n", field.toml_name(), toml_of(given.json().front())));
      const ConfigValues read =
          configured(ModelConfig::load(folder.path() / "ortune.toml"), {}, model, {});
      EXPECT_EQ((schema == schemas[0] ? read.session : read.task_defaults).text(), given.text());
    }
  }
  platform::set_variable("ORTUNE_VAD", detector.c_str());
}

// ortune.toml and the flags of `tune` give one value to whichever task has the name.
TEST(OptionTables, TasksAgreeOnTheNamesThatTheyShare) {
  for (const TaskSpec* task : all_tasks()) {
    for (const OptionField& field : task->options->fields) {
      SCOPED_TRACE(field.name);
      EXPECT_EQ(schema_of<SessionOptions>().find(field.name), nullptr);
      EXPECT_EQ(schema_of<TuneOptions>().find(field.name), nullptr);
      for (const TaskSpec* other : all_tasks()) {
        if (const OptionField* same = other->options->find(field.name)) {
          EXPECT_EQ(same->expected(), field.expected());
        }
      }
    }
  }
}

TEST(OptionValues, MappingsMergeByKeyAndListsDoNot) {
  const auto below = OptionValues::parse(R"({"prompts":{"query":"q"},"labels":["a"],"top":2})");
  const auto above = OptionValues::parse(R"({"prompts":{"plain":"p"},"labels":["b"],"top":null})");
  EXPECT_EQ(above.over(below).text(),
            R"({"labels":["b"],"prompts":{"plain":"p","query":"q"},"top":2})");
}

TEST(OptionValues, AValueThatDoesNotFitIsRefused) {
  for (const char* text :
       {R"({"max_tokens":-1})", R"({"max_tokens":4294967297})", R"({"max_tokens":1.5})",
        R"({"max_tokens":18446744073709551615})", R"({"max_tokens":"8"})"}) {
    expect_error(ErrorCode::invalid_argument, "whole number",
                 [&] { std::ignore = OptionValues::parse(text).as<EmbedOptions>(); });
  }
  expect_error(ErrorCode::invalid_argument, "plain, query, document", [] {
    std::ignore = OptionValues::parse(R"({"prompts":{"qurey":""}})").as<EmbedOptions>();
  });
}

TEST(OptionValues, APlanFileMayBeCalledNone) {
  const auto back = OptionValues::of(SessionOptions{.plan_file = "none"}).as<SessionOptions>();
  EXPECT_EQ(back.plan_file.lexically_normal(), "none");
  EXPECT_TRUE(back.use_saved_plan);
}

}  // namespace
}  // namespace ortune::test
