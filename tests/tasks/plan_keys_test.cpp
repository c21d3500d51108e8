// An option is marked kPlanKey exactly if it changes the key by which its task finds a plan.

#include "base/strings.h"
#include "graph/document.h"
#include "models/model_files.h"
#include "support/fixtures.h"
#include "support/option_values.h"
#include "tasks/list.h"

namespace ortune::test {
namespace {

/// A graph from `input` to `classes` logits. It can be opened, but not run.
Model scorer(ValueInfo input, std::int64_t classes, std::map<std::string, std::string> files) {
  const ValueInfo logits{
      .name = "logits", .type = DataType::float32, .shape = std::vector<Dimension>{{}, {classes}}};
  const std::string name = input.name;
  Document document{.opsets = {{"", 17}}};
  document.graph.inputs.push_back({std::move(input)});
  document.graph.outputs.push_back({logits});
  document.graph.nodes.push_back({.op = "Identity", .inputs = {name}, .outputs = {"logits"}});
  ExternalFiles weights;
  const std::string graph = document.serialise(weights);
  return Model::from_bytes({bytes_of(graph).begin(), bytes_of(graph).end()}, std::move(files));
}

Model text_scorer(std::int64_t classes) {
  return scorer(
      {.name = "input_ids", .type = DataType::int64, .shape = std::vector<Dimension>(2)}, classes,
      {{"tokenizer.json", ModelAccess::files(letters_model()).memory.at("tokenizer.json")},
       {"tokenizer_config.json", R"({"model_max_length": 64})"}});
}

constexpr const char* kPair =
    R"({{ messages | selectattr("role", "eq", "query") | map(attribute="content") | first }} a )"
    R"({{ messages | selectattr("role", "eq", "document") | map(attribute="content") | first }})";

void check_marks(const std::string& task, const Model& model) {
  const auto key_with = [&](const OptionValues& options) {
    return open_task({}, model, {.name = task, .options = options})->use().key.options;
  };
  const std::map<std::string, OptionValue> fitting{{"dimensions", std::int64_t{2}},
                                                   {"prompt_name", std::string("query")},
                                                   {"pooling", std::string("max")},
                                                   {"pair_template", std::string(kPair)},
                                                   {"normalize", false}};
  for (const OptionField& field : task_named(task).options->fields) {
    // These need other models; see test_extra_inputs.py and test_image_vectors.py.
    if (field.name == "task_id" || field.name == "label_template" ||
        field.name.starts_with("logit_")) {
      continue;
    }
    const auto own = fitting.find(std::string(field.name));
    const OptionValue value = own == fitting.end() ? unusual_value(field) : own->second;
    EXPECT_EQ(key_with(OptionValues().with(field.name, value)) != key_with({}),
              field.is(mark::kPlanKey))
        << task << ": " << field.name;
  }
}

TEST(PlanKeys, FollowTheMarksOfTextTasks) {
  check_marks("embed", letters_model());
  check_marks("rerank", text_scorer(1));
  check_marks("classify_text", text_scorer(2));
}

TEST(PlanKeys, FollowTheMarksOfImages) {
  const char* declared =
      R"({"size": {"height": 8, "width": 8}, "resample": 2, "do_normalize": false})";
  check_marks("classify", scorer({.name = "x",
                                  .type = DataType::float32,
                                  .shape = std::vector<Dimension>{{}, {3}, {}, {}}},
                                 2, {{"preprocessor_config.json", declared}}));
}

}  // namespace
}  // namespace ortune::test
