// Every field of every table, through JSON and ortune.toml.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/json.h"
#include "base/strings.h"
#include "config/configured.h"
#include "schema/schema.h"
#include "support/fixtures.h"
#include "tasks/classify/options.h"
#include "tasks/classify_text/options.h"
#include "tasks/embed/options.h"
#include "tasks/list.h"
#include "tasks/rerank/options.h"
#include "tasks/transcribe/options.h"
#include "workflows/option_tables.h"

namespace ortune::test {
namespace {

/// A value that is not the field's default. Its names fit unary_graph().
OptionValue unusual_value(const OptionField& field) {
  const OptionValue usual = field.default_value();
  switch (field.kind) {
    case OptionKind::flag: return usual != OptionValue(true);
    case OptionKind::integer:
    case OptionKind::bytes: return std::int64_t{7};
    case OptionKind::number:
    case OptionKind::share:
    case OptionKind::seconds: return 0.25;
    case OptionKind::text:
    case OptionKind::path: return std::string(field.name == "plan" ? "none" : "ünusual");
    case OptionKind::choice: return field.choices[usual == OptionValue(field.choices[0]) ? 1 : 0];
    case OptionKind::texts: return std::vector<std::string>{"a", "b"};
    case OptionKind::providers: return std::vector<std::string>{"cuda:device_id=1", "cpu"};
    case OptionKind::sizes: return std::vector<int>{2, 8};
    case OptionKind::channels: return std::array{0.25, 0.5, 0.75};
    case OptionKind::text_by_choice:
      return std::map<std::string, std::string>{{field.choices[1], "a"}};
    case OptionKind::number_by_name: return std::map<std::string, double>{{"y", 0.5}};
    case OptionKind::shape_by_name: return std::map<std::string, Shape>{{"x", {3, 4}}};
    case OptionKind::range_by_name:
      return std::map<std::string, DimensionRange>{{"batch", {1, 2, 4}}};
    case OptionKind::recipe:
      return Recipe{{Rewrite{"fuse"}, Rewrite{"int8", "decoder", R"({"a":1})"}}, "[1]"};
    case OptionKind::nested: return OptionValues().with("threads", std::int64_t{0});
    case OptionKind::unset: break;
  }
  return {};
}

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
               TuneOptions, BenchOptions, DoctorOptions, InstallOptions>();
}

std::string toml_of(const Json& value) {
  if (!value.is_object()) return dump_json(value);
  return fmt::format("{{ {} = {} }}", value.begin().key(), dump_json(value.front()));
}

TEST(OptionTables, EveryTaskOptionAndSettingCanBeSetInAFile) {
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
