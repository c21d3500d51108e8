#include "interop/documents.h"

#include <fmt/format.h>

#include <cstdlib>

#include "interop/json.h"
#include "ortune/memory.h"

namespace ortune::interop {
namespace {

Json numbers_json(std::span<const float> numbers) {
  Json list = Json::array();
  for (const float each : numbers) list.push_back(shortest(each));
  return list;
}

}  // namespace

Json document(const Error& error) {
  return Object()
      .add("code", error.code())
      .add("message", error.message())
      .add("cause", error.cause())
      .add("hint", error.hint());
}

Json document(const Model& model) {
  return Object()
      .add("name", model.name())
      .add("path", model.path())
      .or_null("commit", model.commit())
      .add("module", model.module());
}

Json document(const Settings& settings) {
  // The plan format defines the names.
  Json members = document(Plan{.settings = settings}).at("settings");
  members.erase("runtime");
  members.erase("providers");
  return members;
}

Json document(const Plan& plan) {
  Json members = Json::parse(plan.to_json());
  // Scales and samples run to megabytes, and are of use only in the plan's own file.
  members["recipe"].erase("samples");
  for (Json& rewrite : members["recipe"]["rewrites"]) {
    if (!rewrite.contains("parameters") || !rewrite["parameters"].contains("layers")) continue;
    Json names = Json::array();
    for (const auto& layer : rewrite["parameters"]["layers"].items()) names.push_back(layer.key());
    rewrite["layers"] = names;
    rewrite.erase("parameters");
  }
  return members;
}

Json document(const Configuration& configuration) {
  return Object()
      .ORTUNE_ADD(configuration, runtime, providers)
      .add("passed_over", list_of(configuration.passed_over,
                                  [](const PassedOver& each) {
                                    return Object().ORTUNE_ADD(each, provider, reason);
                                  }))
      .add("settings", configuration.settings)
      .or_null("rewrites", describe(configuration.recipe))
      .add("plan", configuration.plan);
}

Json document(const std::optional<Ratio>& ratio) {
  if (!ratio) return {};
  return Object().add("value", ratio->value).add("low", ratio->low).add("high", ratio->high);
}

Json document(const RuntimeBuild& build) {
  return Object()
      .add("id", build.id())
      .ORTUNE_ADD(build, flavour, version, platform)
      .add("kind", build.kind())
      .add("source", build.source)
      .ORTUNE_OR_NULL(build, origin, sha256)
      .add("compute_capabilities", build.compute_capabilities);
}

Json document(const RuntimeInfo& runtime) {
  return Object(document(runtime.build))
      .add("trust", runtime.trust)
      .or_null("path", runtime.path.string())
      .ORTUNE_ADD(runtime, bytes, pinned)
      .or_null("damage", runtime.damage);
}

Json document(const Installation& installation) {
  return Object(document(installation.runtime)).add("changed", installation.changed);
}

Json document(const Segment& segment) {
  const std::size_t first = segment.text.find_first_not_of(' ');
  const std::size_t last = segment.text.find_last_not_of(' ');
  return Object()
      .ORTUNE_ADD(segment, start, end)
      .add("text", segment.text.substr(first, last + 1 - first));
}

Json document(const Transcript& transcript) {
  Json all = Object()
                 .add("text", transcript.text)
                 .or_null("language", transcript.language)
                 .ORTUNE_ADD(transcript, seconds, tokens, loops, segments);
  if (!transcript.words) return all;
  all["words"] = Json::array();
  for (const Word& word : *transcript.words) {
    const std::size_t first = word.text.find_first_not_of(' ');
    all["words"].push_back(
        {{"start", word.start},
         {"end", word.end},
         {"text", word.text.substr(first, word.text.find_last_not_of(' ') + 1 - first)},
         {"probability", std::round(word.probability * 1e4) / 1e4}});
  }
  return all;
}

Json document(const Prediction& prediction) {
  return Object()
      .add("index", prediction.index)
      .or_null("label", prediction.label)
      .add("score", shortest(prediction.score))
      .add("logit", shortest(prediction.logit));
}

Json document(const Ranked& ranked) {
  return Object()
      .add("index", ranked.index)
      .add("score", shortest(ranked.score))
      .add("logit", shortest(ranked.logit));
}

Json document(const Detection& object) {
  return Object()
      .add("index", object.index)
      .or_null("label", object.label)
      .add("score", shortest(object.score))
      .add("box", numbers_json(object.box));
}

Json document(const Chunk& chunk) {
  return Object().ORTUNE_ADD(chunk, begin, end, start_line, end_line);
}

Json document(const Result& result) {
  struct Describe {
    Json operator()(const Ranked& ranked) const { return document(ranked); }
    Json operator()(const Predictions& classes) const { return documents(classes); }
    Json operator()(const Transcript& transcript) const { return document(transcript); }
    Json operator()(const Detections& objects) const { return documents(objects); }
    Json operator()(const Embedding& vector) const { return numbers_json(vector); }
    Json operator()(const SparseVector& vector) const {
      return Object().add("indices", vector.indices).add("values", numbers_json(vector.values));
    }
    Json operator()(const TokenVectors& tokens) const {
      Json rows = Json::array();
      for (std::int64_t row = 0; row < tokens.vectors.shape()[0]; ++row) {
        rows.push_back(numbers_json(tokens.vectors.rows(row, 1).data<float>()));
      }
      return rows;
    }
    Json operator()(const Tensors& /*outputs*/) const { return {}; }
  };
  return std::visit(Describe(), result);
}

Json document(const FileProblem& problem) { return Object().ORTUNE_ADD(problem, file, problem); }

std::string serialised(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string json_text(const Result& result) { return serialised(document(result)); }

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::filesystem::filesystem_error& error) {
    return {ErrorCode::io, "cannot use `" + error.path1().string() + "`", error.code().message(),
            "check the path and its permissions"};
  } catch (const std::exception& error) {
    return {ErrorCode::internal, "ortune has a fault", error.what(), "please report this"};
  }
}

const char* unit_name(Progress::Unit unit) {
  if (unit == Progress::Unit::bytes) return "bytes";
  return unit == Progress::Unit::items ? "items" : "milliseconds";
}

double shortest(float value) { return std::strtod(fmt::to_string(value).c_str(), nullptr); }

}  // namespace ortune::interop
