// What libFuzzer calls. FUZZ_TARGET picks the parser; test_parsers.py sets it. A parser may refuse
// its input with the error that it documents. Any other exception, like any crash, is a finding.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>
#include <utility>

#include "base/platform/system.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "graph/read.h"
#include "graph/rewrites.h"
#include "io/ignore_rules.h"
#include "io/npy.h"
#include "io/record_reader.h"
#include "media/pictures/ultralytics.h"
#include "media/tokenizer/tokenizer.h"
#include "models/safetensors.h"
#include "ortune/audio_reader.h"
#include "ortune/error.h"
#include "ortune/image_reader.h"
#include "ortune/shape_ranges.h"
#include "providers/choice.h"
#include "runtimes/binary/binary.h"
#include "server/compression.h"
#include "server/tei.h"
#include "tasks/list.h"
#include "tasks/text/chunks.h"
#include "tasks/text/pair_template.h"
#include "tasks/transcribe/frames/pieces.h"

namespace ortune::test {
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

template <class Action>
void may_refuse(Action action) {
  try {
    action();
  } catch (const Error& error) {
    require(error.code() != ErrorCode::internal);
  } catch (const server::Refusal& refusal) {
    require(refusal.status >= 400 && refusal.status < 500);
  }
}

/// Removes the first line from `input`, and returns it.
std::string_view take_line(std::string_view& input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  input.remove_prefix(std::min(input.size(), line.size() + 1));
  return line;
}

/// tokenizer.json on one line, tokenizer_config.json on the next, then a text.
void fuzz_tokenizer(std::string_view input) {
  const std::string_view file = take_line(input);
  const Json settings = Json::parse(take_line(input), nullptr, false);
  const Tokenizer tokenizer =
      Tokenizer::parse(file, false, {}, settings.is_object() ? settings : Json());
  const std::size_t most =
      std::max(tokenizer.special_tokens(), tokenizer.pair_special_tokens()) + 24;
  const Encoding single = tokenizer.encode(input, most);
  require(single.ids.size() <= most);
  std::ignore = tokenizer.decode(single.ids, SpecialTokens::keep);
  if (!find_invalid_utf8(input)) {
    for (const PlacedToken& token : tokenizer.place(input, SpecialTokens::keep)) {
      require(token.start <= token.stop && token.stop <= input.size());
    }
  }
  require(tokenizer.encode_pair(input, input.substr(input.size() / 2), most).ids.size() <= most);
}

Tensor parse_npy(std::string_view bytes, DataType untyped_as) {
  const auto source = [&](std::span<char> buffer) {
    const std::size_t length = bytes.copy(buffer.data(), buffer.size());
    bytes.remove_prefix(length);
    return length;
  };
  return read_npy(source, "fuzzed", untyped_as);
}

void fuzz_npy(std::string_view input) {
  const Tensor tensor =
      parse_npy(input, input.size() % 2 == 0 ? DataType::undefined : DataType::bfloat16);
  const NpyBytes bytes(tensor);
  const Tensor again = parse_npy(std::string(bytes.header()).append(bytes.data()), tensor.type());
  require(again.type() == tensor.type() && again.shape() == tensor.shape());
}

/// A file's name on one line, then its content, which comes in small pieces.
void fuzz_texts(std::string_view input) {
  const std::filesystem::path name = take_line(input);
  const auto chunks = [&input] {
    const std::string_view piece = input.substr(0, 7);
    input.remove_prefix(piece.size());
    return std::string(piece);
  };
  RecordReader reader(Context({.log = [](LogLevel, std::string_view) {}}), chunks, name, {});
  while (const auto text = reader.next()) require(!find_invalid_utf8(*text));
}

void fuzz_safetensors(std::string_view input) {
  std::ignore = read_safetensor(input, "w", "fuzzed");
}

/// A speech model's `tokens.txt`.
void fuzz_pieces(std::string_view input) {
  ModelFiles files;
  files.memory.emplace("tokens.txt", input);
  const Pieces pieces = Pieces::from_list(files);
  std::vector<Emission> all(pieces.texts.size());
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = {i, i, i + 1};
  for (const Word& word : pieces.words_of(all, 1)) require(!find_invalid_utf8(word.text));
}

void fuzz_templates(std::string_view input) {
  const auto parsed = PairTemplate::parse(input);
  if (!parsed) return;
  const auto length = [&](std::string_view query) {
    const auto [before, after] = parsed->around("instruction", query);
    return before.size() + after.size();
  };
  require(length("query") > length(""));
}

/// A path on one line, then a .gitignore.
void fuzz_gitignore(std::string_view input) {
  const std::string_view path = take_line(input);
  const IgnoreRules rules(input);
  const bool matches_folder = rules.ignores(path, true).has_value();
  require(matches_folder || !rules.ignores(path, false).has_value());
}

/// A byte for the most tokens, one for the overlap, then a text.
void fuzz_chunks(std::string_view input) {
  if (input.size() < 2) return;
  const ChunkOptions options{.tokens = static_cast<unsigned char>(input[0]) + std::size_t{1},
                             .overlap = static_cast<unsigned char>(input[1])};
  const std::string whole = repair_utf8(input.substr(2));
  const std::string_view text = whole;
  // As with a real tokenizer, the counts of two pieces do not add up to that of both.
  const auto count = [](std::string_view piece) {
    return 2 + piece.size() - static_cast<std::size_t>(std::ranges::count(piece, ' ') / 2);
  };
  const auto line_at = [&](std::size_t offset) {
    return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
  };
  std::size_t covered = 0;
  for (const Chunk& chunk : cut_into_chunks(
           text, options, {count, [&](std::string_view piece) { return count(piece) - 2; }})) {
    require(chunk.begin < chunk.end && covered < chunk.end && chunk.end <= text.size());
    const std::string_view piece = text.substr(chunk.begin, chunk.end - chunk.begin);
    require(count(piece) <= options.tokens && !find_invalid_utf8(piece));
    require(chunk.start_line == line_at(chunk.begin) && chunk.end_line == line_at(chunk.end));
    require(chunk.begin < covered ? options.overlap > 0
                                  : trim(text.substr(covered, chunk.begin - covered)).empty());
    covered = chunk.end;
  }
  require(trim(text.substr(covered)).empty());
}

/// A graph's metadata, with each key and each value on a line.
void fuzz_ultralytics(std::string_view input) {
  GraphInfo graph;
  while (!input.empty()) {
    const std::string key(take_line(input));
    graph.metadata.properties[key] = take_line(input);
  }
  const auto found = Ultralytics::of(graph);
  if (!found) return;
  for (const std::string& name : found->names) require(!find_invalid_utf8(name));
  require(found->stride > 0);
  std::ignore = found->preprocessing();
}

void fuzz_audio(std::string_view input) {
  std::ignore = AudioReader({}, std::as_bytes(std::span(input)), "fuzzed").read_all(kSampleRate);
}

void fuzz_images(std::string_view input) {
  require(decode_image(std::as_bytes(std::span(input))).size() > 0);
}

void fuzz_shapes(std::string_view input) {
  may_refuse([&] { std::ignore = parse_shape(input); });
  const DimensionRange range = parse_range(input);
  require(range.min <= range.opt && range.opt <= range.max);
}

void fuzz_providers(std::string_view input) {
  const std::string text = ProviderChoice::parse(input).text();
  try {
    require(ProviderChoice::parse(text).text() == text);
  } catch (const Error&) {
    require(false);  // Plans keep this text.
  }
}

void fuzz_binaries(std::string_view input) {
  if (const auto binary = parse_binary(input)) std::ignore = cuda_major_of(*binary);
}

void fuzz_graphs(std::string_view input) {
  std::ignore = read_graph("fuzzed", input);
  const Document original = Document::parse("fuzzed", input);
  const Evaluator no_runtime = [](const Document&, const Tensors&) -> Tensors {
    throw Error(ErrorCode::invalid_model, "nothing is run here", "", "");
  };
  const std::array<std::vector<const char*>, 4> recipes{{{"fuse", "int8", kKernelsRewrite},
                                                         {"fuse", "spread_bias", kKernelsRewrite},
                                                         {"fp16"},
                                                         {"weight_only", "dequantize"}}};
  Document document = original;
  for (const char* name : recipes.at(input.size() % recipes.size())) {
    apply(document, {.name = name}, no_runtime);
  }
  ExternalFiles files;
  std::ignore = document.serialise(files);
}

/// One of each task, from the folders of their names in FUZZ_MODELS.
server::Models& served_models() {
  static server::Models& models = *[] {
    auto* all = new server::Models;  // Never destroyed, since the runtime may be unloaded first.
    const Context context;
    const std::filesystem::path folder = platform::get_variable("FUZZ_MODELS").value_or("");
    for (const char* task : {"embed", "rerank", "transcribe", "tensors"}) {
      const Model model = Model::open(context, (folder / task).string());
      server::Served& served = *all->emplace_back(std::make_shared<server::Served>(
          server::ModelEntry{task, open_task(context, model, {.name = task})}));
      served.service = std::make_unique<server::Service>(context, served.entry, BatcherOptions());
      served.signature = signature_of(*served.service);
      served.loaded = true;
    }
    return all;
  }();
  return models;
}

/// A digit for the API, the value of its one header, and the body, each from a new line.
void fuzz_requests(std::string_view input) {
  server::Models& models = served_models();
  const std::string_view api = take_line(input);
  const std::string header(take_line(input));
  server::HttpRequest request{.method = "POST", .body = std::string(input)};
  const server::ServerOptions options;
  const server::RequestMetrics metrics;
  const bool is_kserve = api.size() != 1 || api[0] < '0' || api[0] > '5';
  const server::Incoming in{request, std::make_shared<server::Models>(models), options, metrics,
                            is_kserve ? models.at(api.size() % models.size())->entry.name : ""};
  const auto translate = [&] {
    if (api == "0") return openai_embeddings(in);
    if (api == "1") return rerank(in);
    if (api == "2") {
      request.headers["content-type"] = header;
      return openai_transcription(in);
    }
    if (api == "3") return tei_default(in);
    if (api == "4") return tei_tokenize(in);
    if (api == "5") return tei_decode(in);
    if (!header.empty()) request.headers["inference-header-content-length"] = header;
    return kserve_infer(in);
  };
  server::Inference inference = translate();
  if (inference.query.items.empty() && inference.query.files.empty()) {
    inference.respond({});
    return;
  }
  request.gone.cancel();  // So that the request is prepared, but does not run.
  inference.model->service->submit(std::move(inference.query), request.gone,
                                   [](const server::Answer&, const std::exception_ptr&) {});
}

/// The value of Accept-Encoding, and then a compressed body.
void fuzz_bodies(std::string_view input) {
  using State = server::BodyInflater::State;
  std::ignore = server::preferred_coding(take_line(input));
  const auto inflated = [](std::string given) {
    server::BodyInflater inflater;
    std::string body;
    State state = State::working;
    for (std::size_t most = 100; state == State::working && most < 200'000; most += 100) {
      state = inflater.run(given, body, 100);
      require(body.size() <= most);
    }
    return state == State::done ? std::optional(body) : std::nullopt;
  };
  std::ignore = inflated(std::string(input));
  input = input.substr(0, 100'000);
  require(inflated(server::compressed(input, server::Coding::gzip)) == input);
}

}  // namespace
}  // namespace ortune::test

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace ortune::test;
  static const auto target = std::map<std::string, void (*)(std::string_view)>{
      {"tokenizer", fuzz_tokenizer},
      {"npy", fuzz_npy},
      {"shapes", fuzz_shapes},
      {"providers", fuzz_providers},
      {"binaries", fuzz_binaries},
      {"graphs", fuzz_graphs},
      {"requests", fuzz_requests},
      {"bodies", fuzz_bodies},
      {"texts", fuzz_texts},
      {"safetensors", fuzz_safetensors},
      {"pieces", fuzz_pieces},
      {"templates", fuzz_templates},
      {"gitignore", fuzz_gitignore},
      {"chunks", fuzz_chunks},
      {"ultralytics", fuzz_ultralytics},
      {"audio", fuzz_audio},
      {"images", fuzz_images}}.at(ortune::platform::get_variable("FUZZ_TARGET").value_or(""));
  may_refuse([&] { target({reinterpret_cast<const char*>(data), size}); });
  return 0;
}
