#include <fmt/format.h>

#include <numeric>

#include "base/base64.h"
#include "server/apis.h"

namespace ortune::server {
namespace {

std::string embeddings_json(const Answer& answer, const std::string& model, bool base64) {
  std::string json = R"({"object":"list","data":[)";
  for (std::size_t row = 0; row < answer.results.size(); ++row) {
    const auto& vector = std::get<Embedding>(answer.results[row]);
    json +=
        fmt::format(R"({}{{"object":"embedding","index":{},"embedding":)", row > 0 ? "," : "", row);
    if (base64) {
      json += fmt::format(R"("{}"}})", pack_floats(vector));
      continue;
    }
    append_numbers(json, vector);
    json += '}';
  }
  json += fmt::format(R"(],"model":{},"fingerprint":"{}","truncated":{},)", dump_json(model),
                      answer.fingerprint, dump_json(answer.truncated));
  json += fmt::format(R"("usage":{{"prompt_tokens":{0},"total_tokens":{0}}}}})",
                      std::reduce(answer.tokens.begin(), answer.tokens.end()));
  return json;
}

Json model_json(const Served& model) {
  Json listed{{"id", model.entry.name},
              {"object", "model"},
              {"created", 0},
              {"owned_by", "ortune"},
              {"task", model.spec().name}};
  if (model.loaded) listed["fingerprint"] = model.fingerprint();
  return listed;
}

}  // namespace

Inference openai_embeddings(const Incoming& in) {
  const Json body = parse_object(in.request.body);
  Served& model =
      find_model(in, text_field(body, "model"), Purpose{InputKind::text, {ResultKind::embedding}});
  const std::string format = text_field(body, "encoding_format", "float");
  require(format == "float" || format == "base64", "`encoding_format` must be float or base64",
          "encoding_format");
  Query query{.field = "input"};
  query.parameters = known_fields(body, {"model", "input", "encoding_format", "user"},
                                  parameters_of(model.spec()));
  query.items = embedding_items(member(body, "input"), "input",
                                model.service->loaded().max_tokens(), in.options.limits);
  return {&model, std::move(query), [&model, base64 = format == "base64"](const Answer& answer) {
            return HttpResponse{.body = embeddings_json(answer, model.entry.name, base64)};
          }};
}

HttpResponse openai_models(const Incoming& in) {
  Json list = Json::array();
  for (const auto& model : *in.models) list.push_back(model_json(*model));
  return json_response({{"object", "list"}, {"data", list}});
}

HttpResponse openai_model(const Incoming& in) {
  return json_response(model_json(find_model(in, in.model)));
}

Json openai_error(const Refusal& refusal) {
  const char* type = refusal.status >= 500 ? "server_error" : "invalid_request_error";
  Json code;
  if (refusal.status == 401) code = "invalid_api_key";
  if (refusal.status == 404 && refusal.field != nullptr) code = "model_not_found";
  if (refusal.status == 429) code = "rate_limit_exceeded";
  return {{"error",
           {{"message", refusal.what()},
            {"type", type},
            {"param", refusal.field == nullptr ? Json() : Json(refusal.field)},
            {"code", code}}}};
}

}  // namespace ortune::server
