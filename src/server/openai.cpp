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
            fmt::format("`input` must hold strings, or lists of 1 to {} token ids", most_tokens),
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

/// The first so many, at the length that the whole vector has.
std::vector<float> shortened(std::span<const float> whole, std::size_t dimensions) {
  const auto length = [](std::span<const float> values) {
    return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
  };
  std::vector<float> part(whole.begin(), whole.begin() + static_cast<std::ptrdiff_t>(dimensions));
  // A model that does not normalise keeps its numbers.
  if (dimensions == whole.size() || std::abs(length(whole) - 1) > 1e-4) return part;
  const double kept = length(part);
  for (float& value : part) value = kept == 0 ? 0 : static_cast<float>(value / kept);
  return part;
}

std::string embeddings_json(const Tensors& outputs, const std::string& model,
                            std::size_t dimensions, bool base64) {
  std::string json = R"({"object":"list","data":[)";
  const auto tokens = outputs[1].tensor.data<std::int64_t>();
  for (std::size_t row = 0; row < tokens.size(); ++row) {
    const std::vector<float> vector =
        shortened(outputs[0].tensor.rows(row, 1).data<float>(), dimensions);
    json +=
        fmt::format(R"({}{{"object":"embedding","index":{},"embedding":)", row > 0 ? "," : "", row);
    if (base64) {
      json += fmt::format(R"("{}"}})", base64_of({reinterpret_cast<const char*>(vector.data()),
                                                  sizeof(float) * dimensions}));
      continue;
    }
    for (const float& value : vector) {
      append_number(json += &value == vector.data() ? '[' : ',', value);
    }
    json += "]}";
  }
  return json + fmt::format(R"(],"model":{0},"usage":{{"prompt_tokens":{1},"total_tokens":{1}}}}})",
                            json_of(model), std::reduce(tokens.begin(), tokens.end()));
}

HttpResponse transcription_as(const std::string& format, const Tensors& outputs) {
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
  const char* plain = "text/plain; charset=utf-8";
  if (format == "text") return {.body = transcript.text + '\n', .type = plain};
  if (format == "srt") {
    return {.body = format_transcript(transcript, TranscriptFormat::srt), .type = plain};
  }
  if (format == "vtt") {
    return {.body = format_transcript(transcript, TranscriptFormat::vtt), .type = plain};
  }
  Document result{{"text", transcript.text},
                  {"usage", {{"type", "duration"}, {"seconds", std::ceil(transcript.seconds)}}}};
  if (format == "verbose_json") {
    result.update({{"task", "transcribe"},
                   {"language", transcript.language},
                   {"duration", transcript.seconds},
                   {"segments", segments}});
  }
  return {.body = json_of(result)};
}

}  // namespace

Inference openai_embeddings(Models& models, const HttpRequest& request, const Limits& limits) {
  const Document body = parse_object(request.body);
  Served& model = find_model(models, text_field(body, "model"), "embed");
  const std::string format = text_field(body, "encoding_format", "float");
  require(format == "float" || format == "base64", "`encoding_format` must be float or base64",
          "encoding_format");
  const auto& shape = model.service.outputs[0].shape;
  const auto all = static_cast<std::size_t>(shape ? shape->back().size.value_or(0) : 0);
  const std::size_t dimensions = count_field(body, "dimensions", all);
  require(dimensions >= 1 && dimensions <= all,
          fmt::format("`dimensions` must be from 1 to {}", all), "dimensions");
  return {
      model,
      {embedding_input(field_of(body, "input"), model.service, limits)},
      [&model, dimensions, base64 = format == "base64"](const Tensors& outputs) {
        return HttpResponse{.body = embeddings_json(outputs, model.entry.name, dimensions, base64)};
      }};
}

Inference openai_transcription(Models& models, const HttpRequest& request) {
  std::map<std::string, std::string_view> form = parse_form(request);
  Served& model = find_model(models, std::string(form["model"]), "transcribe");
  require(form.contains("file"), "there is no `file`", "file");
  require(form["prompt"].empty(), "`prompt` is not supported", "prompt");
  require(form["stream"] != "true", "`stream` is not supported", "stream");
  require(form["temperature"].find_first_not_of("0.") == std::string_view::npos,
          "`temperature` must be 0", "temperature");
  require(!form.contains("keywords[]"), "`keywords` is not supported", "keywords");
  require(!form.contains("languages[]"), "give one `language` instead", "languages");
  require(!form.contains("timestamp_granularities[]word"), "single words are not timed",
          "timestamp_granularities");
  const std::string format(form["response_format"].empty() ? "json" : form["response_format"]);
  const bool timed = format == "verbose_json" || format == "srt" || format == "vtt";
  require(timed || format == "json" || format == "text",
          "`response_format` must be json, text, verbose_json, srt or vtt", "response_format");
  Tensors inputs{{"audio", Tensor::from_strings({std::string(form["file"])}, {1})}};
  if (!form["language"].empty()) {
    inputs.push_back({"language", Tensor::from_strings({std::string(form["language"])}, {1})});
  }
  if (timed) {
    inputs.emplace_back(NamedTensor{"timestamps", Tensor(DataType::boolean, {1})})
        .tensor.mutable_data<bool>()[0] = true;
  }
  return {model, std::move(inputs),
          [format](const Tensors& outputs) { return transcription_as(format, outputs); }};
}

Document openai_model(const Served& model) {
  return {{"id", model.entry.name},
          {"object", "model"},
          {"created", 0},
          {"owned_by", "ortune"},
          {"task", model.entry.options.task}};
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
