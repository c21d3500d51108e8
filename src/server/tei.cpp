#include <algorithm>

#include "server/apis.h"

namespace ortune::server {
namespace {

/// TEI reads a list of two strings as one pair, and not as a batch.
Text sequence_of(const Json& given) {
  require(given.is_array() && !given.empty() && given.size() <= 2 &&
              std::ranges::all_of(given, [](const Json& each) { return each.is_string(); }),
          R"(`inputs` must be a string, a pair ["a", "b"], or a batch [["a"], ["b", "c"]])",
          "inputs");
  Text text{given.back().get<std::string>()};
  if (given.size() == 2) text.query = given[0].get<std::string>();
  return text;
}

Json classes_json(const Result& result, bool raw_scores) {
  Json classes = Json::array();
  for (const Prediction& each : std::get<Predictions>(result)) {
    classes.push_back({{"label", each.label}, {"score", raw_scores ? each.logit : each.score}});
  }
  return classes;
}

}  // namespace

Inference tei_predict(const Incoming& in) {
  const Json body = parse_object(in.request.body);
  Served& model =
      find_model(in, text_field(body, "model"), Purpose{InputKind::text, ResultKind::classes});
  Query query{.field = "inputs"};
  query.parameters = known_fields(body, {"model", "inputs", "raw_scores", "truncation_direction"},
                                  parameters_of(model.spec()));
  query.parameters["top"] = model.service->loaded().width();
  const std::string direction = text_field(body, "truncation_direction", "right");
  require(direction == "right" || direction == "Right", "`truncation_direction` must be right",
          "truncation_direction");
  const bool raw_scores = flag_field(body, "raw_scores", false);

  const Json& inputs = member(body, "inputs");
  const bool batch = inputs.is_array() && !inputs.empty() && inputs[0].is_array();
  if (batch) {
    check_count(inputs.size(), in.options.limits, "inputs");
    for (const Json& each : inputs) query.items.emplace_back(sequence_of(each));
  } else {
    query.items.emplace_back(inputs.is_string() ? Text{inputs.get<std::string>()}
                                                : sequence_of(inputs));
  }
  const auto respond = [batch, raw_scores](const Answer& answer) {
    Json lists = Json::array();
    for (const Result& each : answer.results) lists.push_back(classes_json(each, raw_scores));
    return json_response(batch ? lists : lists[0]);
  };
  return {&model, std::move(query), respond};
}

Json tei_error(const Refusal& refusal) {
  const char* type = refusal.status >= 500 ? "Backend" : "Validation";
  if (refusal.status == 429) type = "Overloaded";
  if (refusal.status == 503) type = "Unhealthy";
  return {{"error", refusal.what()}, {"error_type", type}};
}

}  // namespace ortune::server
