#include "cli/run_inputs.h"

#include <fmt/format.h>

#include <map>

#include "base/files.h"
#include "base/named.h"
#include "base/platform/file.h"
#include "cli/files.h"
#include "cli/inputs.h"
#include "ortune/image_reader.h"
#include "tasks/tensors/feeder.h"

namespace ortune::cli {
namespace {

// They all go into one call, whose memory grows with them.
constexpr std::size_t kMostRunTexts = 1024;
constexpr std::size_t kMostRunSamples = std::size_t{600} * kSampleRate;

[[noreturn]] void reject_for_one_call(const fs::path& file, const std::string& cause) {
  throw Error(ErrorCode::invalid_input, fmt::format("`{}` is too much for one call", file.string()),
              cause, "split it");
}

void add_texts(const Invocation& call, const fs::path& file, std::vector<Item>& texts) {
  TextReader reader(call.context, file, call.args.reader);
  while (auto text = reader.next()) {
    if (texts.size() == kMostRunTexts) {
      reject_for_one_call(file, fmt::format("`run` takes up to {} texts", kMostRunTexts));
    }
    texts.emplace_back(Text{std::move(*text)});
  }
  if (texts.empty()) {
    throw Error(ErrorCode::invalid_input, "there are no texts",
                fmt::format("`{}` is empty", file.string()), "give one a line");
  }
}

/// Arrays may come through a pipe or under any name, so only a model with a tokenizer has texts.
bool holds_texts(const InputFile& file, const Model& model) {
  if (!file.name.empty() || has_arrays(file.path) || !has_feeder(model, InputKind::text)) {
    return false;
  }
  if (!is_file(file.path)) return file.path == "-";
  std::string start(2, '\0');
  start.resize(platform::File::open(file.path).read(start));
  return start != "PK" && start != "\x93N";
}

}  // namespace

Tensors read_run_inputs(const Invocation& call, const Model& model) {
  std::map<InputKind, std::vector<Item>> items;
  for (const std::string& text : call.args.texts) items[InputKind::text].emplace_back(Text{text});
  std::vector<InputFile> arrays;
  for (const std::string& value : call.args.inputs) {
    const InputFile file(value);
    // Sniffing the content of a pipe would consume its first bytes.
    const bool may_be_media = !has_arrays(file.path) && is_file(file.path);
    if (may_be_media && is_image_file(file.path)) {
      items[InputKind::picture].emplace_back(Picture{read_image(file.path)});
    } else if (may_be_media && is_audio_file(file.path)) {
      const Tensor samples = read_clip(call, file.path, kMostRunSamples + 1);
      if (samples.size() > kMostRunSamples) {
        reject_for_one_call(file.path, "`run` takes up to 10 minutes");
      }
      items[InputKind::audio].emplace_back(Clip{samples});
    } else if (holds_texts(file, model)) {
      add_texts(call, file.path, items[InputKind::text]);
    } else {
      arrays.push_back(file);
    }
  }
  Tensors inputs = read_call(arrays, model);
  for (const auto& [kind, own] : items) {
    for (NamedTensor& each : feeder_for(call.context, model, kind)(own)) {
      if (find_named(inputs, each.name) == nullptr) inputs.push_back(std::move(each));
    }
  }
  return inputs;
}

}  // namespace ortune::cli
