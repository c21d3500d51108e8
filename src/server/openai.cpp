#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "ortune/audio_reader.h"
#include "server/apis.h"

namespace ortune::server {
namespace {

NamedTensor token_rows(const Document& rows, std::size_t most_tokens) {
  std::size_t width = 0;
  for (const Document& row : rows) {
    require(row.is_array() && !row.empty() && row.size() <= most_tokens,
            fmt::format("`input` must hold strings, or lists of 1 to {} token ids; {}", most_tokens,
                        kSendText),
            "input");
    width = std::max(width, row.size());
  }
  const Tensor ids(DataType::int32, {std::ssize(rows), static_cast<std::int64_t>(width)});
  std::ranges::fill(ids.mutable_data<std::int32_t>(), -1);
  for (std::size_t row = 0; row < rows.size(); ++row) {
    for (std::size_t at = row * width; const Document& id : rows[row]) {
      require(id.is_number_unsigned() && id.get<std::uint64_t>() <= INT32_MAX,
              "a token id is not valid", "input");
      ids.mutable_data<std::int32_t>()[at++] = id;
    }
  }
  return {"input_ids", ids};
}

NamedTensor embedding_input(const Document& input, const Service& service, const Limits& limits) {
  if (input.is_string()) return {"text", Tensor::from_strings({input.get<std::string>()}, {1})};
  require(input.is_array() && !input.empty(),
          "`input` must be a string, or a list that is not empty", "input");
  if (input[0].is_number()) return token_rows(Document::array({input}), service.most_tokens);
  check_count(input.size(), limits, "input");
  if (!std::ranges::all_of(input, [](const Document& each) { return each.is_string(); })) {
    return token_rows(input, service.most_tokens);
  }
  return {"text", Tensor::from_strings(input.get<std::vector<std::string>>(), {std::ssize(input)})};
}

std::string embeddings_json(const Answer& answer, const std::string& model, bool base64) {
  const Tensors& outputs = answer.outputs;
  std::string json = R"({"object":"list","data":[)";
  const auto tokens = outputs[1].tensor.data<std::int64_t>();
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    const auto vector = outputs[0].tensor.rows(row, 1).data<float>();
    json +=
        fmt::format(R"({}{{"object":"embedding","index":{},"embedding":)", row > 0 ? "," : "", row);
    if (base64) {
      json += fmt::format(R"("{}"}})", base64_of({reinterpret_cast<const char*>(vector.data()),
                                                  vector.size_bytes()}));
      continue;
    }
    for (const float& value : vector) {
      append_number(json += &value == vector.data() ? '[' : ',', value);
    }
    json += "]}";
  }
  json += fmt::format(R"(],"model":{},"fingerprint":"{}","truncated":{},)", json_of(model),
                      answer.fingerprint, json_of(true_indices(outputs[2].tensor)));
  json += fmt::format(R"("usage":{{"prompt_tokens":{0},"total_tokens":{0}}}}})",
                      std::reduce(tokens.begin(), tokens.end()));
  return json;
}

/// Empty if the form lacks it.
std::string_view form_field(const Form& form, const char* name) {
  require(form.count(name) <= 1, fmt::format("`{}` is given more than once", name), name);
  const auto found = form.find(name);
  return found == form.end() ? std::string_view() : found->second;
}

/// OpenAI's other fields are taken only with a value that asks for what is done anyway.
void check_transcription_fields(const Form& form) {
  for (const auto& [name, value] : form) {
    require_known(name, {"file", "model", "language", "response_format", "prompt", "temperature",
                         "stream", "chunking_strategy", "timestamp_granularities[]"});
    require(name != "timestamp_granularities[]" || value == "segment", "only segments are timed",
            "timestamp_granularities");
  }
  const auto only = [&](const char* name, std::string_view allowed, const char* otherwise) {
    const std::string_view value = form_field(form, name);
    require(value.empty() || lower_case(value) == allowed, otherwise, name);
  };
  only("prompt", "", "`prompt` is not supported");
  only("stream", "false", "`stream` is not supported");
  only("chunking_strategy", "auto", "`chunking_strategy` must be auto");
  require(form_field(form, "temperature").find_first_not_of("0.") == std::string_view::npos,
          "`temperature` must be 0", "temperature");
}

HttpResponse transcription_as(const std::string& format, const Answer& answer, bool translates) {
  const Tensors& outputs = answer.outputs;
  const std::int64_t loops = outputs[5].tensor.data<std::int64_t>()[0];
  Transcript transcript{.text = outputs[0].tensor.strings()[0],
                        .language = outputs[1].tensor.strings()[0],
                        .seconds = outputs[2].tensor.data<double>()[0]};
  Document segments = Document::array();
  for (const std::string& text : outputs[3].tensor.strings()) {
    const auto times = outputs[4].tensor.data<double>().subspan(2 * segments.size());
    transcript.segments.push_back({times[0], times[1], text});
    segments.push_back(
        {{"id", segments.size()}, {"start", times[0]}, {"end", times[1]}, {"text", text}});
  }
  const std::map<std::string, std::string> headers{{"Ortune-Loops", std::to_string(loops)}};
  const auto plain = [&](std::string text) {
    return HttpResponse{200, std::move(text), "text/plain; charset=utf-8", headers};
  };
  if (format == "text") return plain(transcript.text + '\n');
  if (format == "srt") return plain(format_transcript(transcript, TranscriptFormat::srt));
  if (format == "vtt") return plain(format_transcript(transcript, TranscriptFormat::vtt));
  Document result{{"text", transcript.text},
                  {"loops", loops},
                  {"fingerprint", answer.fingerprint},
                  {"usage", {{"type", "duration"}, {"seconds", std::ceil(transcript.seconds)}}}};
  if (format == "verbose_json") {
    result.update({{"task", translates ? "translate" : "transcribe"},
                   {"language", transcript.language},
                   {"duration", transcript.seconds},
                   {"segments", segments}});
  }
  return {.body = json_of(result), .headers = headers};
}

}  // namespace

Inference openai_embeddings(Models& models, const HttpRequest& request, const Limits& limits) {
  const Document body = parse_object(request.body);
  Served& model = find_model(models, text_field(body, "model"), "embed");
  const std::string format = text_field(body, "encoding_format", "float");
  require(format == "float" || format == "base64", "`encoding_format` must be float or base64",
          "encoding_format");
  Call call{.parameters = known_fields(body, {"model", "input", "encoding_format", "user"},
                                       model.service.parameters),
            .field = "input"};
  call.inputs.push_back(embedding_input(field_of(body, "input"), model.service, limits));
  return {&model, std::move(call), [&model, base64 = format == "base64"](const Answer& answer) {
            return HttpResponse{.body = embeddings_json(answer, model.entry.name, base64)};
          }};
}

Inference openai_transcription(Models& models, const HttpRequest& request) {
  const Form form = parse_form(request);
  Served& model = find_model(models, std::string(form_field(form, "model")), "transcribe");
  require(form.contains("file"), "there is no `file`", "file");
  check_transcription_fields(form);
  std::string format(form_field(form, "response_format"));
  if (format.empty()) format = "json";
  const bool timed = format == "verbose_json" || format == "srt" || format == "vtt";
  require(timed || format == "json" || format == "text",
          "`response_format` must be json, text, verbose_json, srt or vtt", "response_format");
  Tensors inputs{{"audio", Tensor::from_strings({std::string(form_field(form, "file"))}, {1})}};
  if (const std::string language(form_field(form, "language")); !language.empty()) {
    inputs.push_back({"language", Tensor::from_strings({language}, {1})});
  }
  if (timed) {
    inputs.emplace_back(NamedTensor{"timestamps", Tensor(DataType::boolean, {1})})
        .tensor.mutable_data<bool>()[0] = true;
  }
  return {&model, Call{std::move(inputs)},
          [format, translates = model.entry.options.transcribe.translate](const Answer& answer) {
            return transcription_as(format, answer, translates);
          }};
}

Document openai_model(const Served& model) {
  Document listed{{"id", model.entry.name},
                  {"object", "model"},
                  {"created", 0},
                  {"owned_by", "ortune"},
                  {"task", model.entry.options.task}};
  if (model.loaded) listed["fingerprint"] = model.service.fingerprint;
  return listed;
}

Document openai_error(const Refusal& refusal) {
  const char* type = refusal.status >= 500 ? "server_error" : "invalid_request_error";
  Document code;
  if (refusal.status == 401) code = "invalid_api_key";
  if (refusal.status == 404 && refusal.field != nullptr) code = "model_not_found";
  if (refusal.status == 429) code = "rate_limit_exceeded";
  return {{"error",
           {{"message", refusal.what()},
            {"type", type},
            {"param", refusal.field == nullptr ? Document() : Document(refusal.field)},
            {"code", code}}}};
}

}  // namespace ortune::server
