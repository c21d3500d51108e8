#include "tasks/text/late_interaction.h"

#include <fmt/format.h>

#include <algorithm>

#include "models/known_keys.h"
#include "models/side_files.h"
#include "tasks/text/declared.h"
#include "tasks/text/modules.h"

namespace ortune {
namespace {

constexpr int kUsualQueryLength = 32;

std::vector<std::string> ascii_punctuation() {
  std::vector<std::string> words;
  for (const char c : std::string_view(R"(!"#$%&'()*+,-./:;<=>?@[\]^_`{|}~)")) {
    words.emplace_back(1, c);
  }
  return words;
}

/// The keys that PyLate and next-plaid share. `late` has the defaults.
LateInteraction with_pylate_keys(const Json& config, LateInteraction late) {
  late.query_marker = optional_member<std::string>(config, "query_prefix").value_or("[Q] ");
  late.document_marker = optional_member<std::string>(config, "document_prefix").value_or("[D] ");
  if (const auto length = length_member(config, "query_length")) late.longest_query = length;
  if (const auto length = length_member(config, "document_length")) late.longest_document = length;
  if (optional_member<bool>(config, "do_query_expansion").value_or(true)) {
    late.expanded_length = late.longest_query.value_or(0);
  }
  late.attends_expansion =
      optional_member<bool>(config, "attend_to_expansion_tokens").value_or(false);
  late.skip_words =
      optional_member<std::vector<std::string>>(config, "skiplist_words").value_or(late.skip_words);
  late.strips = true;
  return late;
}

std::optional<LateInteraction> read_pylate(const ModelFiles& files) {
  constexpr const char* kFile = "config_sentence_transformers.json";
  return with_side_file(files, kFile, [&](const Json& config) -> std::optional<LateInteraction> {
    if (member(config, "model_type") != "ColBERT" && member(config, "query_prefix").is_null() &&
        !Modules(files).has("pylate.models.Dense.Dense")) {
      return std::nullopt;
    }
    refuse_other_values(config, kFile, "similarity_fn_name", {"MaxSim", "cosine"});
    return with_pylate_keys(config, {.longest_query = kUsualQueryLength,
                                     .longest_document = 180,
                                     .skip_words = ascii_punctuation(),
                                     .skips_unknown = true});
  });
}

std::optional<LateInteraction> read_stanford(const ModelFiles& files) {
  constexpr const char* kFile = "artifact.metadata";
  return with_side_file(files, kFile, [](const Json& whole) -> std::optional<LateInteraction> {
    if (whole.is_null()) return std::nullopt;
    const Json& config = whole.contains("config") ? whole.at("config") : whole;
    refuse_other_values(config, kFile, "similarity", {"cosine"});
    refuse_other_values(config, kFile, "interaction", {"colbert"});
    const int query_length = length_member(config, "query_maxlen").value_or(kUsualQueryLength);
    const bool skips = optional_member<bool>(config, "mask_punctuation").value_or(true);
    // These two hold tokens, whatever their names say.
    return LateInteraction{
        .query_marker = optional_member<std::string>(config, "query_token_id"),
        .document_marker = optional_member<std::string>(config, "doc_token_id"),
        .longest_query = query_length,
        .longest_document = length_member(config, "doc_maxlen").value_or(220),
        .expanded_length = query_length,
        .attends_expansion = optional_member<bool>(config, "attend_to_mask_tokens").value_or(false),
        .skip_words = skips ? ascii_punctuation() : std::vector<std::string>(),
        .encodes_skip_words = true};
  });
}

std::optional<LateInteraction> read_next_plaid(const ModelFiles& files) {
  return with_side_file(
      files, "onnx_config.json", [](const Json& config) -> std::optional<LateInteraction> {
        if (member(config, "model_type") != "ColBERT") return std::nullopt;
        return with_pylate_keys(
            config, {.longest_query = 48,
                     .longest_document = 300,
                     .lowercases = optional_member<bool>(config, "do_lower_case").value_or(false)});
      });
}

/// fastembed downloads no file of settings, and has these built in.
std::optional<LateInteraction> read_architecture(const ModelFiles& files) {
  return with_side_file(
      files, "config.json", [](const Json& config) -> std::optional<LateInteraction> {
        if (std::ranges::count(member(config, "architectures"), Json("HF_ColBERT")) == 0) {
          return std::nullopt;
        }
        return LateInteraction{.expanded_length = kUsualQueryLength,
                               .skip_words = ascii_punctuation(),
                               .encodes_skip_words = true};
      });
}

std::int32_t require_token(const Tokenizer& tokenizer, const std::string& token, const char* role) {
  if (const auto id = tokenizer.find(token)) return *id;
  throw Error(ErrorCode::invalid_model, fmt::format("the tokenizer has no token for {}", role),
              fmt::format("the model's settings call for `{:.60}`", token),
              "use the tokenizer.json that was saved with the model");
}

}  // namespace

std::optional<LateInteraction> LateInteraction::read(const ModelFiles& files) {
  for (const auto reader : {read_pylate, read_stanford, read_next_plaid, read_architecture}) {
    if (auto late = reader(files)) return late;
  }
  return std::nullopt;
}

bool LateInteraction::is_declared(const ModelFiles& files) try {
  return read(files).has_value();
} catch (const Error& error) {
  return error.code() == ErrorCode::unsupported;
}

Marks LateInteraction::marks_for(TextKind kind, const Tokenizer& tokenizer,
                                 const Json& settings) const {
  const bool is_query = kind == TextKind::query;
  // Jina's models have markers of their own, and attend to the expansion.
  const bool is_jina = !query_marker && tokenizer.find("[QueryMarker]");
  const std::string marker =
      is_query ? query_marker.value_or(is_jina ? "[QueryMarker]" : "[unused0]")
               : document_marker.value_or(is_jina ? "[DocumentMarker]" : "[unused1]");
  Marks marks;
  if (!marker.empty()) marks.marker = require_token(tokenizer, marker, "a text's marker");
  if (is_query) {
    if (expanded_length == 0) return marks;
    marks.filled_length = static_cast<std::size_t>(expanded_length);
    marks.attends_filler = attends_expansion || is_jina;
    marks.filler = require_token(tokenizer,
                                 special_token(settings, {"mask_token", "eos_token", "pad_token"},
                                               tokenizer.find("<mask>") ? "<mask>" : "[MASK]"),
                                 "expanding a query");
    return marks;
  }
  const auto unknown =
      skips_unknown ? tokenizer.find(special_token(settings, {"unk_token"}, "")) : std::nullopt;
  for (const std::string& word : skip_words) {
    if (encodes_skip_words) {
      std::ranges::copy(tokenizer.encode_bare(word, 1).ids, std::back_inserter(marks.skipped));
    } else if (const auto id = tokenizer.find(word); id || unknown) {
      marks.skipped.push_back(id.value_or(unknown.value_or(0)));
    }
  }
  if (encodes_skip_words) marks.skipped.push_back(tokenizer.padding_id());
  std::ranges::sort(marks.skipped);
  return marks;
}

}  // namespace ortune
