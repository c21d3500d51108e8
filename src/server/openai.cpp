#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/base64.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ortune/audio_reader.h"
#include "server/apis.h"

namespace ortune::server {
namespace {

TokenizedText token_ids(const Json& given, std::size_t most_tokens) {
  if (!given.is_array() || given.empty() || given.size() > most_tokens) {
    throw Refusal(400,
                  fmt::format("`input` must hold strings, or lists of 1 to {} token ids; {}",
                              most_tokens, kSendText),
                  "input");
  }
  const auto is_id = [](const Json& id) {
    return id.is_number_unsigned() && id.get<std::uint64_t>() <= INT32_MAX;
  };
  require(std::ranges::all_of(given, is_id), "a token id is not valid", "input");
  return {given.get<std::vector<std::int32_t>>(), true};
}

std::vector<Item> embedding_items(const Json& input, std::size_t most_tokens,
                                  const Limits& limits) {
  if (input.is_string()) return {Text{input.get<std::string>()}};
  require(input.is_array() && !input.empty(),
          "`input` must be a string, or a list that is not empty", "input");
  if (input[0].is_number()) return {token_ids(input, most_tokens)};
  check_count(input.size(), limits, "input");
  const bool texts = std::ranges::all_of(input, [](const Json& each) { return each.is_string(); });
  std::vector<Item> items;
  for (const Json& each : input) {
    items.push_back(texts ? Item(Text{each.get<std::string>()}) : token_ids(each, most_tokens));
  }
  return items;
}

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
    for (const float& value : vector) {
      append_number(json += &value == vector.data() ? '[' : ',', value);
    }
    json += "]}";
  }
  json += fmt::format(R"(],"model":{},"fingerprint":"{}","truncated":{},)", dump_json(model),
                      answer.fingerprint, dump_json(answer.truncated));
  json += fmt::format(R"("usage":{{"prompt_tokens":{0},"total_tokens":{0}}}}})",
                      std::reduce(answer.tokens.begin(), answer.tokens.end()));
  return json;
}

/// Empty if the form lacks it.
std::string_view form_field(const Form& form, const char* name) {
  require(form.count(name) <= 1, fmt::format("`{}` is given more than once", name), name);
  const auto found = form.find(name);
  return found == form.end() ? std::string_view() : found->second;
}

/// OpenAI's other fields are accepted only with values that change nothing.
void check_transcription_fields(const Form& form) {
  for (const auto& [name, value] : form) {
    require_known(name, {"file", "model", "language", "response_format", "prompt", "temperature",
                         "stream", "chunking_strategy", "timestamp_granularities[]"});
    require(name != "timestamp_granularities[]" || value == "segment" || value == "word",
            "`timestamp_granularities` may have segment and word", "timestamp_granularities");
  }
  const auto only = [&](const char* name, std::string_view allowed, const char* otherwise) {
    const std::string_view value = form_field(form, name);
    require(value.empty() || ascii_lower(value) == allowed, otherwise, name);
  };
  only("stream", "false", "`stream` is not supported");
  only("chunking_strategy", "auto", "`chunking_strategy` must be auto");
  require(form_field(form, "temperature").find_first_not_of("0.") == std::string_view::npos,
          "`temperature` must be 0", "temperature");
}

HttpResponse transcription_as(const std::string& format, const Answer& answer, bool translates) {
  const auto& transcript = std::get<Transcript>(answer.results[0]);
  Json segments = Json::array();
  for (const Segment& each : transcript.segments) {
    segments.push_back(
        {{"id", segments.size()}, {"start", each.start}, {"end", each.end}, {"text", each.text}});
  }
  const std::map<std::string, std::string> headers{
      {"Ortune-Loops", std::to_string(transcript.loops)}};
  const auto plain = [&](std::string text) {
    return HttpResponse{200, std::move(text), "text/plain; charset=utf-8", headers};
  };
  if (format == "text") return plain(transcript.text + '\n');
  if (format == "srt") return plain(format_transcript(transcript, TranscriptFormat::srt));
  if (format == "vtt") return plain(format_transcript(transcript, TranscriptFormat::vtt));
  Json result{{"text", transcript.text},
              {"loops", transcript.loops},
              {"fingerprint", answer.fingerprint},
              {"usage", {{"type", "duration"}, {"seconds", std::ceil(transcript.seconds)}}}};
  if (format == "verbose_json") {
    result.update({{"task", translates ? "translate" : "transcribe"},
                   {"language", transcript.language},
                   {"duration", transcript.seconds},
                   {"segments", segments}});
    if (transcript.words) result["words"] = Json::array();
    for (const Word& word : transcript.words.value_or(std::vector<Word>())) {
      result["words"].push_back({{"word", trim(word.text)},
                                 {"start", word.start},
                                 {"end", word.end},
                                 {"probability", word.probability}});
    }
  }
  return {.body = dump_json(result), .headers = headers};
}

Inference speech_inference(const Incoming& in, bool translate) {
  const Form form = parse_form(in.request);
  Served& model = find_model(in, std::string(form_field(form, "model")),
                             Purpose{InputKind::audio, ResultKind::transcript});
  require(form.contains("file"), "there is no `file`", "file");
  check_transcription_fields(form);
  std::string format(form_field(form, "response_format"));
  if (format.empty()) format = "json";
  const bool timed = format == "verbose_json" || format == "srt" || format == "vtt";
  require(timed || format == "json" || format == "text",
          "`response_format` must be json, text, verbose_json, srt or vtt", "response_format");
  Query query;
  query.files.push_back({InputKind::audio, std::string(form_field(form, "file"))});
  if (const std::string_view language = form_field(form, "language"); !language.empty()) {
    query.parameters["language"] = language;
  }
  if (const std::string_view prompt = form_field(form, "prompt"); !prompt.empty()) {
    require(!find_invalid_utf8(prompt), "`prompt` is not UTF-8", "prompt");
    query.parameters["prompt"] = prompt;
  }
  if (timed) query.parameters["timestamps"] = true;
  const bool wants_words = std::ranges::any_of(form, [](const auto& field) {
    return field.first == "timestamp_granularities[]" && field.second == "word";
  });
  require(!wants_words || format == "verbose_json", "words are timed only in verbose_json",
          "timestamp_granularities");
  const bool cuts_cues = (format == "srt" || format == "vtt") &&
                         parse_json(model.service->loaded().describe()).at("times_words") == true;
  if (wants_words || cuts_cues) query.parameters["words"] = true;
  if (translate) query.parameters["translate"] = true;
  const bool translates = translate || flag_field(model.service->options(), "translate", false);
  return {&model, std::move(query), [format, translates](const Answer& answer) {
            return transcription_as(format, answer, translates);
          }};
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
      find_model(in, text_field(body, "model"), Purpose{InputKind::text, ResultKind::embedding});
  const std::string format = text_field(body, "encoding_format", "float");
  require(format == "float" || format == "base64", "`encoding_format` must be float or base64",
          "encoding_format");
  Query query{.field = "input"};
  query.parameters = known_fields(body, {"model", "input", "encoding_format", "user"},
                                  parameters_of(model.spec()));
  query.items = embedding_items(member(body, "input"), model.service->loaded().max_tokens(),
                                in.options.limits);
  return {&model, std::move(query), [&model, base64 = format == "base64"](const Answer& answer) {
            return HttpResponse{.body = embeddings_json(answer, model.entry.name, base64)};
          }};
}

Inference openai_transcription(const Incoming& in) { return speech_inference(in, false); }
Inference openai_translation(const Incoming& in) { return speech_inference(in, true); }

HttpResponse openai_models(const Incoming& in) {
  Json list = Json::array();
  for (const Served& model : in.models) list.push_back(model_json(model));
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
