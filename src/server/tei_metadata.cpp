// TEI's routes that do not run the model: its tokenizer, its description and its health.

#include <fmt/format.h>

#include <algorithm>

#include "base/strings.h"
#include "ortune/version.h"
#include "server/tei.h"

namespace ortune::server {
namespace {

/// The bytes of text, or the ids, in a request. No length of the model's bounds these routes.
constexpr std::size_t kMostTokenized = std::size_t{1} << 20U;
/// Roughly the most memory that the answer takes for each of those.
constexpr std::size_t kBytesOfAToken = 64;

Served& text_model(const Incoming& in, const std::string& name) {
  return find_model(in, name, Purpose{InputKind::text});
}

void check_tokenized(std::size_t count, const char* unit) {
  if (count <= kMostTokenized) return;
  throw Refusal(413, fmt::format("this route takes {} {} in a request", kMostTokenized, unit));
}

void append_tokens(std::string& json, const Task& task, const std::string& text, bool special) {
  json += '[';
  for (const PlacedToken& token : task.tokenize(text, special)) {
    json += fmt::format(R"({}{{"id":{},"text":)", json.back() == '[' ? "" : ",", token.id);
    json += token.special.empty()
                ? fmt::format(R"({},"special":false,"start":{},"stop":{}}})",
                              dump_json(text.substr(token.start, token.stop - token.start)),
                              token.start, token.stop)
                : fmt::format(R"({},"special":true,"start":null,"stop":null}})",
                              dump_json(token.special));
  }
  json += ']';
}

Json model_type_of(const LoadedTask& loaded) {
  const ResultKind result = loaded.task().spec().result;
  if (is_vector(result)) {
    const std::string pooling = parse_json(loaded.describe()).at("pooling");
    return {{"embedding", {{"pooling", pooling == "last" ? "last_token" : pooling}}}};
  }
  const bool ranks = result == ResultKind::score;
  Json classes;
  for (std::size_t i = 0; i < loaded.width() && (i == 0 || !ranks); ++i) {
    const std::string label =
        i < loaded.labels().size() ? loaded.labels()[i] : fmt::format("LABEL_{}", i);
    classes["id2label"][std::to_string(i)] = label;
    classes["label2id"][label] = i;
  }
  return {{ranks ? "reranker" : "classifier", classes}};
}

/// The type of most weights, after any rewrite that lowers it.
std::string dtype_of(const LoadedTask& loaded) {
  const std::string recipe = describe(loaded.configuration().recipe);
  for (const auto& [part, type] :
       {std::pair("int8", "int8"), {"int16", "int16"}, {"bf16", "bfloat16"}, {"fp16", "float16"}}) {
    if (contains(recipe, part)) return type;
  }
  return loaded.task().model().info().precision;
}

}  // namespace

Inference tei_tokenize(const Incoming& in) {
  const Json body = parse_object(in.request.body);
  Served& model = text_model(in, text_field(body, "model"));
  const Json parameters =
      known_fields(body, {"model", "inputs", "add_special_tokens"},
                   is_vector(model.spec().result) ? Words{"input_type", "prompt_name"} : Words());
  const std::string prompt = model.service->prompt_for(parameters);
  const Json& given = member(body, "inputs");
  refuse_empty(given, "inputs");
  check_count(given.size(), in.options.limits, "inputs");
  require(!given.is_null() && !given.is_object() && std::ranges::all_of(given, &Json::is_string),
          "`inputs` must be a string, or a list of strings", "inputs");
  Words texts;
  std::size_t bytes = 0;
  for (const Json& each : given) {
    check_tokenized(bytes += texts.emplace_back(prompt + each.get<std::string>()).size(), "bytes");
  }
  auto respond = [&model, texts = std::move(texts),
                  special = flag_field(body, "add_special_tokens", true)](const Answer& /*none*/) {
    std::string json = "[";
    for (const std::string& text : texts) {
      append_tokens(json += json.size() > 1 ? "," : "", *model.entry.task, text, special);
    }
    return HttpResponse{.body = std::move(json += ']')};
  };
  return {&model, {}, std::move(respond), kBytesOfAToken * bytes};
}

Inference tei_decode(const Incoming& in) {
  const Json body = parse_object(in.request.body);
  Served& model = text_model(in, text_field(body, "model"));
  known_fields(body, {"model", "ids", "skip_special_tokens"});
  const Json& given = member(body, "ids");
  std::vector<std::vector<std::int32_t>> lists;
  std::size_t count = 0;
  const auto add = [&](const Json& ids) {
    require(ids.is_array(), "`ids` must be a list of token ids, or of such lists", "ids");
    check_tokenized(count += ids.size(), "ids");
    lists.push_back(token_ids(ids, "ids"));
  };
  if (given.is_array() && !given.empty() && given[0].is_array()) {
    check_count(given.size(), in.options.limits, "ids");
    std::ranges::for_each(given, add);
  } else {
    add(given);
  }
  auto respond = [&model, lists = std::move(lists),
                  skips = flag_field(body, "skip_special_tokens", true)](const Answer& /*none*/) {
    Json texts = Json::array();
    for (const auto& ids : lists) texts.push_back(model.entry.task->decode(ids, !skips));
    return json_response(texts);
  };
  return {&model, {}, std::move(respond), kBytesOfAToken * count};
}

HttpResponse tei_info(const Incoming& in) {
  const Served& model = text_model(in, {});
  const Service& service = *model.service;
  const Model& source = model.entry.task->model();
  const bool on_hub = source.name().starts_with("hf:");
  return json_response(
      // A path on this machine is none of the client's business.
      {{"model_id",
        on_hub ? source.name().substr(3, source.name().find_first_of("@+") - 3) : model.entry.name},
       {"model_sha", on_hub ? Json(source.commit()) : Json()},
       {"model_dtype", dtype_of(service.loaded())},
       {"served_model_name", model.entry.name},
       {"model_type", model_type_of(service.loaded())},
       {"max_concurrent_requests", service.batching().max_queue},
       {"max_input_length", service.loaded().max_tokens()},
       {"max_batch_tokens", std::max(service.batching().max_cost, service.loaded().max_tokens())},
       {"max_batch_requests", service.batching().max_batch},
       {"max_client_batch_size", in.options.limits.inputs},
       {"auto_truncate", flag_field(service.options(), "truncate", true)},
       {"tokenization_workers", server_threads()},
       {"version", version()},
       {"sha", nullptr},
       {"docker_label", nullptr},
       {"fingerprint", model.fingerprint()}});
}

HttpResponse tei_health(const Incoming& in) {
  const bool ready = in.model.empty() ? std::ranges::all_of(*in.models, &Served::is_ready)
                                      : find_model(in, in.model).is_ready();
  if (!ready) throw Refusal(503, "a model is loading, or has stopped working");
  return json_response({{"ready", true}});
}

}  // namespace ortune::server
