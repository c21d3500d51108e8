#include "media/tokenizer/post_processor.h"

#include <algorithm>

#include "media/tokenizer/tokenizer_file.h"
#include "media/tokenizer/unsupported.h"

namespace ortune {
namespace {

using Source = Template::Source;
using Part = Template::Part;

constexpr Part kFirst{.source = Source::first};
constexpr Part kSecond{.source = Source::second, .type_id = 1};

Template read_template(const Json& config, const char* name) {
  constexpr std::size_t kMostParts = 1024;
  Template result;
  for (const Json& entry : config.at(name)) {
    const bool is_text = entry.contains("Sequence");
    const Json& piece = entry.at(is_text ? "Sequence" : "SpecialToken");
    const std::int32_t type_id = read_id(piece.at("type_id"));
    const std::string label = piece.at("id");
    if (!is_text) {
      for (const Json& id : config.at("special_tokens").at(label).at("ids")) {
        result.parts.push_back({.type_id = type_id, .id = read_id(id)});
      }
    } else if (label == "A" || label == "B") {
      result.parts.push_back({label == "A" ? Source::first : Source::second, type_id});
    } else {
      reject_tokenizer(fmt::format("the template `{}` names a text other than A and B", name));
    }
    if (result.parts.size() > kMostParts) {
      reject_tokenizer(fmt::format("the template `{}` has over {} tokens", name, kMostParts));
    }
  }
  return result;
}

}  // namespace

std::size_t Template::count(Source source) const {
  return static_cast<std::size_t>(std::ranges::count(parts, source, &Part::source));
}

Encoding Template::fill(std::span<const std::int32_t> first,
                        std::span<const std::int32_t> second) const {
  Encoding encoding;
  encoding.ids.reserve(first.size() + second.size() + special_tokens());
  encoding.type_ids.reserve(encoding.ids.capacity());
  for (const Part& part : parts) {
    std::span<const std::int32_t> ids(&part.id, 1);
    if (part.source != Source::special) ids = part.source == Source::first ? first : second;
    encoding.ids.insert(encoding.ids.end(), ids.begin(), ids.end());
    encoding.type_ids.resize(encoding.ids.size(), part.type_id);
  }
  return encoding;
}

bool Template::frames(std::span<const std::int32_t> ids) const {
  if (ids.size() < special_tokens()) return false;
  std::size_t at = 0;
  for (const Part& part : parts) {
    if (part.source != Source::special) {
      at += ids.size() - special_tokens();
    } else if (ids[at++] != part.id) {
      return false;
    }
  }
  return true;
}

PostProcessor::PostProcessor(const Json& config) : single{{kFirst}}, pair{{kFirst, kSecond}} {
  if (!config.is_null()) add(config);
  if (single.count(Source::first) != 1 || single.count(Source::second) != 0) {
    refuse_part("template", "one that does not hold the text once");
  }
  // A single text is fed with types of 0.
  if (std::ranges::any_of(single.parts, [](const Part& part) { return part.type_id != 0; })) {
    refuse_part("template", "one with token types other than 0");
  }
}

void PostProcessor::add(const Json& config) {
  const std::string type = config.at("type");
  if (type == "ByteLevel") return;  // It changes only offsets.
  if (type == "Sequence") {
    for (const Json& step : config.at("processors")) add(step);
    return;
  }
  if (pair.special_tokens() + single.special_tokens() > 0) {
    refuse_part("post-processor", "Sequence of several templates");
  }
  if (type == "TemplateProcessing") {
    single = read_template(config, "single");
    pair = read_template(config, "pair");
    return;
  }
  if (type != "BertProcessing" && type != "RobertaProcessing") refuse_part("post-processor", type);
  const Part cls{.id = read_id(config.at("cls").at(1))};
  const Part sep{.id = read_id(config.at("sep").at(1))};
  single.parts = {cls, kFirst, sep};
  if (type == "BertProcessing") {
    pair.parts = {cls, kFirst, sep, kSecond, {.type_id = 1, .id = sep.id}};
  } else {
    pair.parts = {cls, kFirst, sep, sep, {.source = Source::second}, sep};
  }
}

}  // namespace ortune
