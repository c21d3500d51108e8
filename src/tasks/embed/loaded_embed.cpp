#include "tasks/embed/loaded_embed.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/json.h"
#include "tasks/embed/options.h"
#include "tasks/text/modules.h"
#include "tasks/text/pooling.h"

namespace ortune {
namespace {

[[noreturn]] void reject_ids(std::string cause) {
  throw Error(ErrorCode::invalid_input, "these token ids are not the model's", std::move(cause),
              "pass the text itself");
}

/// Whether special tokens tell this tokenizer's ids from another's. A single low id does not:
/// byte-level tokenizers give those to punctuation.
bool has_telling_tokens(const Template& layout) {
  constexpr std::int32_t kByteIds = 256;
  return layout.special_tokens() > 1 ||
         std::ranges::any_of(layout.parts, [](const auto& part) { return part.id >= kByteIds; });
}

void check_dimensions(std::int64_t count, std::size_t most) {
  if (count > 0 && std::cmp_less_equal(count, most)) return;
  throw Error(ErrorCode::invalid_argument, fmt::format("cannot keep {} dimensions", count),
              fmt::format("the vector has {}", most), "keep from 1 to that many");
}

}  // namespace

void LoadedEmbed::check_ids(std::span<const std::int32_t> ids, const TextCall& with) const {
  const Tokenizer& tokenizer = text().tokenizer;
  if (!tokenizer.layout().frames(ids)) {
    reject_ids("they lack its special tokens, so they are most likely another tokenizer's");
  }
  if (!std::ranges::all_of(ids, [&](std::int32_t id) { return tokenizer.has(id); })) {
    reject_ids("one of them is not in its vocabulary");
  }
  if (const int most = text().limits.of(with.kind); std::cmp_greater(ids.size(), most)) {
    reject_ids(fmt::format("there are {}, and a text takes at most {}", ids.size(), most));
  }
}

void LoadedEmbed::check_untrusted(std::span<const std::int32_t> ids, const TextCall& with) const {
  if (!has_telling_tokens(text().tokenizer.layout())) {
    throw Error(ErrorCode::invalid_input, "this model takes no token ids",
                "it has no special tokens that would tell its own ids from another tokenizer's",
                "pass the text itself");
  }
  check_ids(ids, with);
}

EncodedText LoadedEmbed::accept_ids(const Item& item, const TextCall& with) const {
  const auto& given = task().as<TokenizedText>(item);
  if (!given.untrusted) {
    check_ids(given.ids, with);
  } else if (with.prompt.empty()) {
    check_untrusted(given.ids, with);
  } else {
    throw Error(ErrorCode::invalid_input, "this call takes no token ids",
                "the prompt cannot be put before token ids", "pass the text itself");
  }
  EncodedText encoded{.ids = given.ids, .unpooled = with.unpooled, .unscaled = with.unscaled};
  text().marks_of(with.kind).apply(encoded);
  return encoded;
}

Embedding LoadedEmbed::shorten(std::span<const float> vector, std::size_t count) const {
  check_dimensions(static_cast<std::int64_t>(count), vector.size());
  const std::span<const float> kept = vector.first(count);
  Embedding part(kept.begin(), kept.end());
  if (encoder().normalizes() && count < vector.size()) normalize(part);
  return part;
}

Result LoadedEmbed::result_of(TextRow& row, std::size_t dimensions) const {
  return dimensions < width() ? shorten(row.output, dimensions) : std::move(row.output);
}

Call LoadedEmbed::call_for(TextKind kind) {
  return call_with(
      with_prompt(text(), {.kind = kind, .truncate = text().call.truncate}, prompts_.of(kind)));
}

std::vector<Result> LoadedEmbed::results(std::span<const std::string> texts, TextKind kind,
                                         EmbedStats* stats) {
  std::vector<Result> all;
  collect(
      call_for(kind), texts.size(), [&](std::size_t i) { return Text{texts[i]}; },
      [&](std::size_t /*index*/, Result result) { all.push_back(std::move(result)); }, stats);
  return all;
}

Call LoadedEmbed::call_with(const TextCall& with, std::size_t dimensions, bool to_unit) {
  const std::size_t kept = dimensions > 0 ? dimensions : width();
  const auto finish = [this, kept, to_unit](TextRow& row) -> Result {
    if (!row.input.unscaled) return result_of(row, kept);
    row.output.resize(kept);
    if (to_unit) normalize(row.output);
    return std::move(row.output);
  };
  const bool shortens = encoder().shortens() || kept < width();
  const bool scales =
      with.unscaled ? to_unit : text().normalize || (shortens && encoder().normalizes());
  const bool is_marked_query = with.kind == TextKind::query && text().marks_of(with.kind).marker;
  Call made = text_call(with, finish,
                        {{text().pools_prompt ? "prompt" : "unpooled_prompt", with.prompt},
                         {"max_tokens", std::to_string(text().limits.of(with.kind))},
                         {"marked_as", is_marked_query ? "query" : ""},
                         {"normalize", scales ? "true" : "false"},
                         {"dimensions", shortens ? std::to_string(kept) : ""}});
  made.prompt = with.prompt;
  return made;
}

Call LoadedEmbed::call(const OptionValues& options) {
  TextCall with = text().call;
  const EmbedOptions asked = options.as(EmbedOptions{.kind = with.kind, .truncate = with.truncate});
  with.kind = asked.kind;
  with.truncate = asked.truncate;
  if (!asked.prompt_name.empty()) {
    with = with_prompt(text(), with, prompts_.named(asked.prompt_name));
  } else if (options.has("kind")) {
    with = with_prompt(text(), with, prompts_.of(asked.kind));
  }
  if (asked.dimensions) check_dimensions(*asked.dimensions, width());
  const bool unit = options.json().value(kUnitLength, encoder().normalizes());
  with.unscaled = unit != encoder().normalizes();
  if (with.unscaled && !unit && text().pools_in_graph()) {
    throw Error(ErrorCode::invalid_argument, "this model's vectors always have unit length",
                "its graph scales them", "leave out `normalize`");
  }
  return call_with(with, static_cast<std::size_t>(asked.dimensions.value_or(0)), unit);
}

std::string LoadedEmbed::describe() const {
  Json members;
  members["dimensions"] = width();
  members["pooling"] = to_string(text().pooling);
  members["normalize"] = encoder().normalizes();
  members["max_tokens"] = text().limits.of(text().call.kind);
  members["prompt"] = text().call.prompt.empty() ? Json() : Json(text().call.prompt);
  return dump_json(members);
}

std::optional<Pooling> special_pooling(const Model& model, const OptionValues& options) {
  if (const auto asked = options.as<EmbedOptions>().pooling) return asked;
  const ModelFiles files = with_source(model, false);
  if (LateInteraction::is_declared(files)) return Pooling::tokens;
  if (Modules::lists(files, "SpladePooling")) return Pooling::splade;
  return std::nullopt;
}

void require_pooling(const EmbedOptions& options, Pooling own) {
  if (options.pooling.value_or(own) == own) return;
  throw Error(ErrorCode::invalid_argument,
              fmt::format("cannot use `{}` pooling here", to_string(options.pooling.value_or(own))),
              fmt::format("this task's pooling is `{}`", to_string(own)), "leave the option out");
}

}  // namespace ortune
