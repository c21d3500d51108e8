#include "tasks/transcribe/whisper/alignment.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/named.h"
#include "engine/rewritten.h"
#include "graph/editor.h"
#include "graph/observe.h"
#include "tasks/floats.h"
#include "tasks/transcribe/whisper/branches.h"

namespace ortune {
namespace {

/// `[tokens, frames]`.
struct Scores {
  [[nodiscard]] std::span<float> row(std::size_t token) {
    return std::span(values).subspan(token * frames, frames);
  }

  std::size_t frames = 0;
  std::vector<float> values;
};

/// Scales each frame's weights to a variance of 1 over the tokens, as Whisper's reference does.
void standardise_frames(Scores& head) {
  const std::size_t tokens = head.values.size() / head.frames;
  for (std::size_t token = 0; token < tokens; ++token) {
    const float total = std::reduce(head.row(token).begin(), head.row(token).end(), 1e-30F);
    for (float& weight : head.row(token)) weight /= total;
  }
  for (std::size_t frame = 0; frame < head.frames; ++frame) {
    double sum = 0;
    double squares = 0;
    for (std::size_t token = 0; token < tokens; ++token) {
      const double weight = head.row(token)[frame];
      sum += weight;
      squares += weight * weight;
    }
    const double mean = sum / static_cast<double>(tokens);
    const double deviation =
        std::sqrt(std::max(1e-30, (squares / static_cast<double>(tokens)) - (mean * mean)));
    for (std::size_t token = 0; token < tokens; ++token) {
      float& weight = head.row(token)[frame];
      weight = std::isfinite(weight) ? static_cast<float>((weight - mean) / deviation) : 0;
    }
  }
}

void add_medians(std::span<const float> row, std::span<float> sums) {
  constexpr std::ptrdiff_t kReach = 3;
  const std::ptrdiff_t last = std::ssize(row) - 1;
  for (std::ptrdiff_t frame = 0; frame <= last; ++frame) {
    std::array<float, (2 * kReach) + 1> near{};
    for (std::ptrdiff_t at = frame - kReach; float& value : near) {
      value = row[std::max<std::ptrdiff_t>(0, last - std::abs(last - std::abs(at++)))];
    }
    std::ranges::nth_element(near, near.begin() + kReach);
    sums[frame] += near[kReach];
  }
}

/// Dynamic time warping. Gives the frame at which the best path enters each token.
std::vector<std::size_t> entries_of(Scores scores) {
  const std::size_t tokens = scores.values.size() / scores.frames;
  const auto before = [&](std::size_t token, std::size_t frame) {
    const auto at = [&](bool exists, std::size_t row, std::size_t column) {
      return exists ? scores.row(row)[column] : -INFINITY;
    };
    return std::array{at(frame > 0, token, frame - 1), at(token > 0, token - 1, frame),
                      at(token > 0 && frame > 0, token - 1, frame - 1)};
  };
  for (std::size_t i = 1; i < scores.values.size(); ++i) {
    scores.values[i] += std::ranges::max(before(i / scores.frames, i % scores.frames));
  }
  std::vector<std::size_t> entries(tokens);
  for (std::size_t token = tokens - 1, frame = scores.frames - 1; token > 0;) {
    entries[token] = frame;
    const auto ways = before(token, frame);
    const auto way = std::ranges::max_element(ways) - ways.begin();
    if (way != 0 || frame == 0) --token;
    if (way != 1 && frame > 0) --frame;
  }
  return entries;
}

}  // namespace

Aligner::Aligner(const Context& context, const SpeechSpec& spec, const SpeechPlacement& placement)
    : spec_(spec) {
  for (const auto& [layer, head] : spec.rules.alignment_heads) heads_[layer].push_back(head);
  Document document = read_document(spec.modules.decoder);
  take_branch(document.graph, false);
  // Each layer attends to the text, and then to the audio.
  std::vector<std::string> weights;
  for (const Node& node : document.graph.nodes) {
    if (node.is("Softmax")) weights.push_back(node.output());
  }
  if (weights.size() != 2 * spec.shape.layers) {
    throw Error(ErrorCode::unsupported,
                fmt::format("`{}` cannot time words", spec.modules.decoder.name()),
                "its decoder does not have two Softmax nodes in each layer",
                "export it with `ortune convert MODEL -o DIR`");
  }
  std::vector<std::string> wanted;
  wanted.reserve(heads_.size());
  for (const auto& [layer, heads] : heads_) wanted.push_back(weights[(2 * layer) + 1]);
  document = exposing(std::move(document), wanted);
  edit_main(document, [](Editor& editor) {
    editor.tidy();
    std::erase_if(editor.graph().inputs,
                  [&](const Declaration& input) { return !editor.is_needed(input.name); });
  });
  const Settings settings{.threads = placement.configuration.settings.threads, .spinning = false};
  const auto& runtime = placement.runtime.value();  // NOLINT(bugprone-unchecked-optional-access)
  engine_ =
      std::make_unique<Engine>(context, runtime, model_of(document),
                               EngineOptions{.settings = settings, .providers = Providers(1)});
}

void Aligner::time(Prompt prompt, const Tensor& hidden, std::size_t samples,
                   std::span<SaidToken> said) const {
  prompt.earlier.clear();
  prompt.timestamps = false;
  const std::vector<Token> opening = spec_.tokens_of(prompt);
  std::vector<std::int64_t> ids(opening.begin(), opening.end());
  for (const SaidToken& each : said) ids.push_back(each.token);
  ids.push_back(spec_.tokens.end);
  ids.resize(std::min(ids.size(), spec_.shape.text_positions));
  Tensors inputs;
  for (const ValueInfo& input : engine_->model().info().inputs) {
    std::vector<std::int64_t> positions(ids.size());
    std::iota(positions.begin(), positions.end(), 0);
    const Shape row{1, std::ssize(ids)};
    if (input.name == "input_ids") inputs.push_back({input.name, integers_for(input, ids, row)});
    if (input.name == "position_ids") {
      inputs.push_back({input.name, integers_for(input, positions, row)});
    }
    if (input.name == "cache_position") {
      inputs.push_back({input.name, integers_for(input, positions, {row[1]})});
    }
    if (input.name == "encoder_hidden_states") {
      inputs.push_back({input.name, converted(hidden, input.type)});
    }
  }
  const Tensors outputs = engine_->run(inputs, {});

  // The position before a token is the one that attends to its sound.
  const std::size_t rows = std::min(said.size() + 1, ids.size() + 1 - opening.size());
  const std::size_t all_frames = spec_.shape.audio_positions;
  const std::size_t frames = std::clamp<std::size_t>(samples / SpeechTokens::kTick, 1, all_frames);
  Scores sums{frames, std::vector<float>(rows * frames)};
  for (std::size_t i = 0; const auto& [layer, heads] : heads_) {
    const Tensor weights = converted(outputs.at(i++).tensor, DataType::float32);
    if (weights.size() != spec_.shape.heads * ids.size() * all_frames) {
      throw Error(ErrorCode::unsupported, "the words cannot be timed",
                  "the decoder's attention does not have the shape that config.json gives",
                  "export it with `ortune convert MODEL -o DIR`");
    }
    for (const std::size_t head : heads) {
      Scores own{frames};
      for (std::size_t token = 0; token < ids.size(); ++token) {
        const auto row =
            weights.data<float>().subspan(((head * ids.size()) + token) * all_frames, frames);
        own.values.insert(own.values.end(), row.begin(), row.end());
      }
      standardise_frames(own);
      for (std::size_t row = 0; row < rows; ++row) {
        add_medians(own.row(opening.size() - 1 + row), sums.row(row));
      }
    }
  }
  const std::vector<std::size_t> entries = entries_of(std::move(sums));
  const auto time_of = [&](std::size_t token) {
    return seconds_of((token < rows ? entries[token] : frames) * SpeechTokens::kTick);
  };
  for (std::size_t i = 0; i < said.size(); ++i) {
    said[i].start = time_of(i);
    said[i].end = time_of(i + 1);
  }
}

std::vector<Word> words_of(const SpeechSpec& spec, std::span<const SaidToken> said,
                           const std::string& language) {
  constexpr std::array kWithoutSpaces{"zh", "ja", "th", "lo", "my", "yue"};
  const bool has_spaces = std::ranges::count(kWithoutSpaces, language) == 0;
  std::vector<Word> words;
  std::vector<Token> tokens;
  for (const SaidToken& each : said) {
    // A token may hold only some bytes of a character.
    const bool is_whole = !words.empty() && !words.back().text.ends_with("\xEF\xBF\xBD");
    if (words.empty() || spec.tokenizer.decode({&each.token, 1}).starts_with(' ') ||
        (!has_spaces && is_whole)) {
      words.push_back({.start = each.start});
      tokens.clear();
    }
    Word& word = words.back();
    tokens.push_back(each.token);
    word.text = spec.text_of(tokens);
    word.end = each.end;
    word.probability += (each.probability - word.probability) / static_cast<double>(tokens.size());
  }
  return words;
}

}  // namespace ortune
