// OpenAI's transcription and translation routes.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "base/utf8.h"
#include "ortune/audio_reader.h"
#include "server/apis.h"

namespace ortune::server {
namespace {

/// Empty if the form lacks it.
std::string_view form_field(const Form& form, const char* name) {
  require(form.count(name) <= 1, fmt::format("`{}` is given more than once", name), name);
  const auto found = form.find(name);
  return found == form.end() ? std::string_view() : found->second;
}

HttpResponse event_of(const Json& data) {
  // Without the second header, nginx holds the events back.
  return {200,
          as_event(dump_json(data)),
          kEventStream,
          {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}};
}

/// OpenAI's other fields are accepted only with values that change nothing.
void check_transcription_fields(const Form& form) {
  for (const auto& [name, value] : form) {
    require_known(name, {"file", "model", "language", "response_format", "prompt", "temperature",
                         "stream", "chunking_strategy", "timestamp_granularities[]"});
    require(name != "timestamp_granularities[]" || value == "segment" || value == "word",
            "`timestamp_granularities` may have segment and word", "timestamp_granularities");
  }
  const std::string chunking = ascii_lower(form_field(form, "chunking_strategy"));
  require(chunking.empty() || chunking == "auto", "`chunking_strategy` must be auto",
          "chunking_strategy");
  require(form_field(form, "temperature").find_first_not_of("0.") == std::string_view::npos,
          "`temperature` must be 0", "temperature");
}

bool wants_stream(const Form& form) {
  const std::string given = ascii_lower(form_field(form, "stream"));
  require(given.empty() || given == "true" || given == "false", "`stream` must be true or false",
          "stream");
  return given == "true";
}

Json summary_of(const std::string& text, const Answer& answer) {
  const auto& transcript = std::get<Transcript>(answer.results[0]);
  return {{"text", text},
          {"loops", transcript.loops},
          {"fingerprint", answer.fingerprint},
          {"usage", {{"type", "duration"}, {"seconds", std::ceil(transcript.seconds)}}}};
}

/// Each segment is an event as soon as it is known. OpenAI's events can only add to the text, so
/// drafts are left out.
Inference streamed(Served& model, Query query, const HttpRequest& request) {
  const auto text = std::make_shared<std::string>();
  query.on_segment = [text, send = request.send_early](const Segment& segment,
                                                       const std::string& fingerprint) {
    if (segment.partial) return;
    const std::string delta =
        text->empty() ? segment.text.substr(segment.text.find_first_not_of(' ')) : segment.text;
    *text += delta;
    HttpResponse piece = event_of({{"type", "transcript.text.delta"}, {"delta", delta}});
    piece.headers[kFingerprintHeader] = fingerprint;
    send(std::move(piece));
  };
  return {&model, std::move(query), [text](const Answer& answer) {
            Json done = summary_of(std::string(trim(*text)), answer);
            done["type"] = "transcript.text.done";
            done.erase("usage");  // That of an event counts tokens.
            HttpResponse last = event_of(done);
            last.body += "data: [DONE]\n\n";
            return last;
          }};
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
  Json result = summary_of(transcript.text, answer);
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
                             Purpose{InputKind::audio, {ResultKind::transcript}});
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
  if (wants_stream(form)) {
    require(!timed, "`stream` needs a `response_format` of json or text", "stream");
    return streamed(model, std::move(query), in.request);
  }
  const bool translates = translate || flag_field(model.service->options(), "translate", false);
  return {&model, std::move(query), [format, translates](const Answer& answer) {
            return transcription_as(format, answer, translates);
          }};
}

}  // namespace

Inference openai_transcription(const Incoming& in) { return speech_inference(in, false); }
Inference openai_translation(const Incoming& in) { return speech_inference(in, true); }

}  // namespace ortune::server
