#include "tasks/text/text_spec.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/named.h"
#include "base/names.h"
#include "base/utf8.h"
#include "media/tokenizer/unicode.h"
#include "models/model_files.h"
#include "ortune/error.h"
#include "tasks/text/chunks.h"
#include "tasks/text/declared.h"

namespace ortune {
namespace {

/// Every model that is in use takes this many tokens.
constexpr int kSafeLength = 512;

/// False where transformers would leave the graph's `token_type_ids` at zero.
bool tokenizer_gives_types(const TextGraph& graph, const Declared& declared) {
  const Json& fed = member(declared.tokenizer, "model_input_names");
  return fed.is_null() || std::ranges::count(fed, Json("token_type_ids")) > 0 ||
         find_named(graph.inputs, "token_type_ids") == nullptr;
}

/// `max_tokens` beats the model's files. A text has at least `special_tokens`, and one more.
TextLimits choose_limits(const TextGraph& graph, const Declared& declared,
                         std::optional<int> max_tokens, std::size_t special_tokens) {
  constexpr int kNoLimit = 1 << 20;
  const int least = static_cast<int>(special_tokens) + 1;
  const int most = graph.fixed_length > 0 ? static_cast<int>(graph.fixed_length)
                                          : declared.positions.value_or(kNoLimit);
  const int usual = declared.max_tokens.value_or(graph.fixed_length > 0 ? most : kSafeLength);
  TextLimits limits{.known = max_tokens || declared.max_tokens || graph.fixed_length > 0};
  for (std::size_t kind = 0; kind < limits.tokens.size(); ++kind) {
    const auto own = declared.tokens_by_kind.find(static_cast<TextKind>(kind));
    const int length = max_tokens.value_or(
        std::min(own == declared.tokens_by_kind.end() ? usual : own->second, most));
    if (length < least || length > most) {
      throw Error(ErrorCode::invalid_argument, fmt::format("cannot cut texts at {} tokens", length),
                  fmt::format("this model takes {} to {}", least, most),
                  "pass `--max-tokens` a number in that range");
    }
    limits.tokens.at(kind) = length;
  }
  return limits;
}

void choose_marks(const Declared& declared, TextSpec& spec) {
  if (!declared.late && !declared.fills_texts) return;
  Json described;
  for (const TextKind kind : {TextKind::plain, TextKind::query, TextKind::document}) {
    Marks& marks = spec.marks.at(static_cast<std::size_t>(kind));
    if (declared.late) {
      marks = declared.late->marks_for(kind, spec.tokenizer, declared.tokenizer);
      marks.filled_length = std::min<std::size_t>(marks.filled_length, spec.limits.of(kind));
    } else {
      marks.filled_length = static_cast<std::size_t>(declared.max_tokens.value_or(0));
      marks.filler = spec.tokenizer.find(special_token(declared.tokenizer, {"pad_token"}, ""))
                         .value_or(spec.padding_id);
    }
    described.push_back({nullable(marks.marker), marks.filled_length, marks.filler,
                         marks.attends_filler, marks.skipped});
  }
  spec.strips = declared.late && declared.late->strips;
  spec.key_options["marks"] = Hasher().add(dump_json({described, spec.strips})).hex();
}

std::string without_outer_spaces(std::string_view text) {
  const std::u32string decoded = decode_utf8(text);
  const auto first = std::ranges::find_if_not(decoded, unicode::is_space);
  const auto last =
      std::find_if_not(decoded.rbegin(), std::make_reverse_iterator(first), unicode::is_space);
  return encode_utf8({first, last.base()});
}

/// A pair that is too long loses the end of its document, and keeps the template's.
Encoding encode_templated(const Tokenizer& tokenizer, const PairTemplate::Around& around,
                          std::string_view document, std::size_t limit) {
  const std::string start = std::string(around.before).append(document);
  Encoding encoding = tokenizer.encode_bare(start + around.after, limit);
  if (!encoding.truncated) return encoding;
  const TokenIds end = tokenizer.encode_bare(around.after, limit).ids;
  if (tokenizer.encode_bare(around.before, limit).ids.size() + end.size() >= limit) {
    throw Error(ErrorCode::invalid_input, fmt::format("a pair does not fit in {} tokens", limit),
                "the template and the query leave none for the document",
                "shorten the query, or raise `--max-tokens`");
  }
  std::ranges::copy(end, encoding.ids.end() - std::ssize(end));
  return encoding;
}

}  // namespace

std::string_view to_string(Pooling pooling) noexcept {
  return name_at(pooling, {"mean", "cls", "max", "last", "graph", "tokens", "splade"});
}

std::string_view to_string(TextKind kind) noexcept {
  return name_at(kind, {"plain", "query", "document"});
}

void TextLimits::allow_cut(const TextCall& call, std::string_view what) const {
  if (known && call.truncate) return;
  throw Error(
      ErrorCode::invalid_input, fmt::format("{} has over {} tokens", what, of(call.kind)),
      known ? "truncation is turned off" : "the model does not declare how many it takes",
      known ? "split it, or allow truncation" : "pass `--max-tokens`, as its model card says");
}

TextSpec TextSpec::of(const Model& model, TextGraph graph, const Declared& declared,
                      const RerankOptions& options) {
  const ModelFiles& files = ModelAccess::files(model);
  const auto content = files.read_checked("tokenizer.json");
  if (!content) {
    throw Error(ErrorCode::not_found, fmt::format("`{}` has no tokenizer", files.name),
                "there is no tokenizer.json beside the graph",
                "copy it from the original model, or write it with "
                "`AutoTokenizer.from_pretrained(NAME).save_pretrained(FOLDER)`");
  }
  Tokenizer tokenizer =
      Tokenizer::parse(*content, declared.lowercase, files.memos, declared.tokenizer);
  const std::string digest = Hasher()
                                 .add(*content)
                                 .add((declared.lowercase ? "lowercase" : "") + tokenizer.changes())
                                 .hex();
  const TextLimits limits =
      choose_limits(graph, declared, options.max_tokens,
                    graph.kind.pairs ? tokenizer.pair_special_tokens() + 1
                                     : tokenizer.special_tokens() + (declared.late ? 1 : 0));
  graph.first_position = declared.first_position;
  TextSpec spec{.graph = std::move(graph),
                .tokenizer = std::move(tokenizer),
                .limits = limits,
                .max_tokens = std::ranges::max(limits.tokens),
                .force_batching = options.force_batching};
  spec.call.truncate = options.truncate;
  spec.key_options = {{"tokenizer", digest}, {"max_tokens", std::to_string(spec.max_tokens)}};
  spec.padding_id = spec.tokenizer.padding_id();
  choose_marks(declared, spec);
  if (spec.graph.kind.scores() || spec.graph.kind.raw) {
    spec.feeds_types = tokenizer_gives_types(spec.graph, declared);
    if (!spec.feeds_types) spec.key_options["token_types"] = "false";
  }
  return spec;
}

EncodedText TextSpec::encode(std::string_view text, const std::optional<std::string>& query,
                             const TextCall& with) const {
  const auto limit = static_cast<std::size_t>(limits.of(with.kind));
  const Marks& own = marks_of(with.kind);
  Encoding encoding;
  if (!graph.kind.pairs && !(query && graph.kind.logits)) {
    std::string whole;
    if (!with.prompt.empty()) text = whole = std::string(with.prompt).append(text);
    if (strips) text = whole = without_outer_spaces(text);
    encoding = tokenizer.encode(text, limit - (own.marker ? 1 : 0), with.keeps_end);
  } else if (const auto& first = query ? query : with.query) {
    encoding =
        pair_template
            ? encode_templated(tokenizer, pair_template->around(with.prompt, *first), text, limit)
            : tokenizer.encode_pair(with.prompt + *first, text, limit, Truncation::longest_first,
                                    with.keeps_end);
    if (pair_template && encoding.truncated && with.keeps_end) {
      throw Error(ErrorCode::invalid_input, "cannot cut the start of this text",
                  "the model has a template, in which texts lose their end", "shorten the text");
    }
  } else {
    reject_missing_query();
  }
  EncodedText encoded{.ids = std::move(encoding.ids),
                      .types = feeds_types ? std::move(encoding.type_ids) : TokenIds(),
                      .truncated = encoding.truncated,
                      .unpooled = with.unpooled,
                      .unscaled = with.unscaled};
  own.apply(encoded);
  return encoded;
}

std::vector<Chunk> TextSpec::chunk(std::string_view text, ChunkOptions options,
                                   const TextCall& with) const {
  require_utf8(text, "the text");
  const auto limit = static_cast<std::size_t>(limits.of(with.kind));
  if (options.tokens > limit && !limits.known) limits.allow_cut(with, "a chunk");
  if (options.tokens == 0 || options.tokens > limit) options.tokens = limit;
  const auto whole = [&](std::string_view piece) {
    const EncodedText encoded = encode(piece, std::nullopt, with);
    return encoded.truncated ? limit + 1 : encoded.ids.size() - encoded.filler;
  };
  const auto bare = [&](std::string_view piece) {
    return tokenizer.encode_bare(piece, limit + 1).ids.size();
  };
  return cut_into_chunks(text, options, {whole, bare});
}

const std::string& TextSpec::output() const {
  return pools_in_graph() ? graph.pooled_output : graph.token_output;
}

void reject_missing_query() {
  throw Error(ErrorCode::invalid_input, "there is no query",
              "this model scores each text against one", "pass `query`");
}

}  // namespace ortune
