#include "tasks/transcribe/frames/transducer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "base/named.h"
#include "base/strings.h"
#include "graph/graph.h"
#include "models/side_files.h"
#include "tasks/floats.h"
#include "tasks/transcribe/frames/favoured.h"

namespace ortune {
namespace {

constexpr std::string_view kEncoded = "encoder_outputs";
constexpr std::string_view kPredicted = "decoder_outputs";
constexpr std::string_view kTargets = "targets";
constexpr std::string_view kTargetLength = "target_length";

[[noreturn]] void reject_module(const Model& module, const std::string& cause) {
  throw Error(
      ErrorCode::invalid_model,
      fmt::format("`{}` of `{}` is not part of a NeMo transducer", module.module(), module.name()),
      cause, "use the files that sherpa-onnx or onnx-asr takes for a NeMo model");
}

/// 0 unless the graph fixes it.
std::int64_t size_along(const ValueInfo& value, std::size_t axis) {
  return value.shape && axis < value.shape->size() ? (*value.shape)[axis].size.value_or(0) : 0;
}

/// One utterance's place in the search.
struct Path {
  Transducer::Input input;
  FavouredWords favoured;
  std::size_t token = 0;  ///< The last that was said.
  std::size_t frame = 0;
  std::size_t on_this_frame = 0;
  /// Each is `[layers, width]`: before the decoder has read `token`, and after.
  std::vector<std::vector<float>> states;
  std::vector<std::vector<float>> next_states;
  std::vector<float> predicted;  ///< From a decoder of its own. Empty until it has read `token`.
  Emissions found;
};

using Paths = std::vector<Path*>;

class TransducerSearch {
 public:
  explicit TransducerSearch(const Transducer& model) : model_(model), spec_(model.spec) {}

  void step(const Paths& paths) const {
    Tensor logits;
    if (model_.joiner == nullptr) {
      logits = run_decoder(paths);
    } else {
      predict(paths);
      const std::string& first = model_.joiner->model().info().outputs[0].name;
      logits =
          converted(model_.joiner->run(inputs_of(*model_.joiner, paths), {&first, 1})[0].tensor,
                    DataType::float32);
    }
    const std::size_t width = logits.size() / paths.size();
    if (width < model_.pieces.texts.size() || width > model_.pieces.texts.size() + kMostDurations) {
      throw Error(ErrorCode::invalid_model, "the model's tokens do not fit its graphs",
                  fmt::format("it has {} tokens, and the joiner gives {} logits",
                              model_.pieces.texts.size(), width),
                  "use the list of tokens that was exported with them");
    }
    for (std::size_t row = 0; row < paths.size(); ++row) {
      take(*paths[row], logits.data<float>().subspan(row * width, width));
    }
  }

 private:
  static constexpr std::size_t kMostDurations = 16;

  /// `[rows, width, 1]`, from `value(path, index)`.
  template <class Value>
  static Tensor stacked(const Paths& paths, std::size_t width, Value value) {
    const Tensor all(DataType::float32, {std::ssize(paths), static_cast<std::int64_t>(width), 1});
    float* out = all.mutable_data<float>().data();
    for (const Path* path : paths) {
      for (std::size_t i = 0; i < width; ++i) *out++ = value(*path, i);
    }
    return all;
  }

  /// Calls `visit(own, all)` for each layer of each path's state, and its place among all.
  template <class Visit>
  void for_each_layer(const Paths& paths, Visit visit) const {
    const auto width = static_cast<std::size_t>(spec_.width);
    for (std::size_t layer = 0; std::cmp_less(layer, spec_.layers); ++layer) {
      for (std::size_t row = 0; row < paths.size(); ++row) {
        visit(*paths[row], layer * width, ((layer * paths.size()) + row) * width);
      }
    }
  }

  [[nodiscard]] Tensor input_for(const ValueInfo& input, const Paths& paths) const {
    const std::int64_t rows = std::ssize(paths);
    if (input.name == kTargetLength) return integers_for(input, Ints(rows, 1), {rows});
    if (input.name == kTargets) {
      Ints tokens;
      for (const Path* path : paths) tokens.push_back(static_cast<std::int64_t>(path->token));
      return integers_for(input, tokens, {rows, 1});
    }
    Tensor floats;
    if (input.name == kEncoded) {
      floats =
          stacked(paths, paths[0]->input.frames.shape()[1], [](const Path& path, std::size_t i) {
            return path.input.frames.data<float>()[(i * path.input.frames.shape()[2]) + path.frame];
          });
    } else if (input.name == kPredicted) {
      floats = stacked(paths, paths[0]->predicted.size(),
                       [](const Path& path, std::size_t i) { return path.predicted[i]; });
    } else {
      const auto which = std::ranges::find(spec_.states, input.name) - spec_.states.begin();
      floats = Tensor(DataType::float32, {spec_.layers, rows, spec_.width});
      for_each_layer(paths, [&](const Path& path, std::size_t own, std::size_t at) {
        std::copy_n(&path.states.at(which)[own], spec_.width, &floats.mutable_data<float>()[at]);
      });
    }
    return converted(floats, input.type);
  }

  [[nodiscard]] Tensors inputs_of(const Engine& engine, const Paths& paths) const {
    Tensors inputs;
    for (const ValueInfo& input : engine.model().info().inputs) {
      inputs.push_back({input.name, input_for(input, paths)});
    }
    return inputs;
  }

  /// Keeps the next states, and returns the first output.
  [[nodiscard]] Tensor run_decoder(const Paths& paths) const {
    std::vector<std::string> wanted = spec_.next_states;
    wanted.push_back(model_.decoder.model().info().outputs[0].name);
    const Tensors outputs = model_.decoder.run(inputs_of(model_.decoder, paths), wanted);
    for (std::size_t which = 0; which < spec_.states.size(); ++which) {
      const Tensor all = converted(outputs[which].tensor, DataType::float32);
      if (all.shape() != Shape{spec_.layers, std::ssize(paths), spec_.width}) {
        reject_module(model_.decoder.model(), "its states change their shape");
      }
      for_each_layer(paths, [&](Path& path, std::size_t own, std::size_t at) {
        std::copy_n(&all.data<float>()[at], spec_.width, &path.next_states[which][own]);
      });
    }
    return converted(outputs.back().tensor, DataType::float32);
  }

  /// A blank changes nothing for the decoder, so it runs only after a token.
  void predict(Paths paths) const {
    std::erase_if(paths, [](const Path* path) { return !path->predicted.empty(); });
    if (paths.empty()) return;
    const Tensor all = run_decoder(paths);
    const std::size_t width = all.size() / paths.size();
    for (std::size_t row = 0; row < paths.size(); ++row) {
      const auto own = all.data<float>().subspan(row * width, width);
      paths[row]->predicted.assign(own.begin(), own.end());
    }
  }

  /// TDT's logits after those of the tokens say how many frames to move on by.
  void take(Path& path, std::span<const float> logits) const {
    const auto tokens = logits.first(model_.pieces.texts.size());
    const auto durations = logits.subspan(tokens.size());
    const std::size_t duration = durations.empty() ? 0 : best_of(durations);
    const std::size_t best = best_of(tokens);
    path.found.logits.push_back(tokens[best]);
    if (best != model_.pieces.blank) {
      path.token = path.favoured.choose(tokens, best);
      path.found.tokens.push_back({path.token, path.frame,
                                   path.frame + std::max<std::size_t>(duration, 1),
                                   probability_of(tokens, path.token)});
      path.states.swap(path.next_states);
      path.predicted.clear();
      if (duration == 0 && ++path.on_this_frame < spec_.most_on_a_frame) return;
      // A limit of one or two tokens is part of how the model decodes, and no loop.
      path.found.cut_off |= duration == 0 && path.on_this_frame > 2;
    }
    path.frame += std::max<std::size_t>(duration, 1);
    path.on_this_frame = 0;
  }

  const Transducer& model_;
  const TransducerSpec& spec_;
};

}  // namespace

Tensor integers_for(const ValueInfo& input, const Ints& numbers, Shape shape) {
  if (input.type != DataType::int32) return tensor_of(numbers, std::move(shape));
  return tensor_of(std::vector<std::int32_t>(numbers.begin(), numbers.end()), std::move(shape));
}

TransducerSpec TransducerSpec::read(const SpeechModules& modules) {
  const GraphInfo& decoder = modules.decoder.info();
  TransducerSpec spec{.states = names_of(decoder.inputs)};
  std::erase(spec.states, kTargetLength);
  const std::size_t known = std::erase(spec.states, kTargets) + std::erase(spec.states, kEncoded);
  if (known != (modules.joiner ? 1U : 2U) || spec.states.empty() ||
      decoder.outputs.size() <= spec.states.size()) {
    reject_module(modules.decoder,
                  fmt::format("its inputs are {}", quoted_list(names_of(decoder.inputs))));
  }
  if (const auto& joiner = modules.joiner;
      joiner && (joiner->info().outputs.empty() ||
                 !std::ranges::is_permutation(names_of(joiner->info().inputs),
                                              std::array{kEncoded, kPredicted}))) {
    reject_module(*joiner,
                  fmt::format("its inputs are {}", quoted_list(names_of(joiner->info().inputs))));
  }
  for (const ValueInfo& output : std::span(decoder.outputs).last(spec.states.size())) {
    spec.next_states.push_back(output.name);
  }
  const auto size_of = [&](std::size_t axis, const char* property) {
    std::int64_t size = size_along(*find_named(decoder.inputs, spec.states[0]), axis);
    const auto& properties = modules.encoder.info().metadata.properties;
    if (size == 0 && properties.contains(property)) {
      size = std::strtol(properties.at(property).c_str(), nullptr, 10);
    }
    if (size < 1 || size > 8192) {
      reject_module(modules.decoder, "the size of its state is not declared");
    }
    return size;
  };
  spec.layers = size_of(0, "pred_rnn_layers");
  spec.width = size_of(2, "pred_hidden");
  with_side_file(ModelAccess::files(modules.encoder), "config.json", [&](const Json& config) {
    const auto most = optional_member<std::int64_t>(config, "max_tokens_per_step").value_or(10);
    if (most < 1 || most > 100) reject_json("`max_tokens_per_step` must be from 1 to 100");
    spec.most_on_a_frame = static_cast<std::size_t>(most);
  });
  return spec;
}

Tensors TransducerSpec::sample(const Model& module) const {
  Tensors inputs;
  for (const ValueInfo& input : module.info().inputs) {
    Tensor tensor(input.type, {layers, 1, width});
    if (input.name == kTargets) tensor = integers_for(input, {1}, {1, 1});
    if (input.name == kTargetLength) tensor = integers_for(input, {1}, {1});
    if (input.name == kEncoded || input.name == kPredicted) {
      tensor = Tensor(input.type, {1, size_along(input, 1) > 0 ? size_along(input, 1) : width, 1});
    }
    inputs.push_back({input.name, tensor});
  }
  return inputs;
}

std::vector<Emissions> Transducer::decode(std::span<const Input> inputs) const {
  const std::vector zeros(spec.states.size(), std::vector<float>(spec.layers * spec.width));
  std::vector<Path> all;
  all.reserve(inputs.size());
  Paths open;
  for (const Input& input : inputs) {
    open.push_back(&all.emplace_back(Path{.input = input,
                                          .favoured = {pieces, input.prompt},
                                          .token = pieces.blank,
                                          .states = zeros,
                                          .next_states = zeros}));
  }
  const TransducerSearch search(*this);
  while (true) {
    std::erase_if(open, [](const Path* path) { return path->frame >= path->input.count; });
    if (open.empty()) break;
    decoder.context().throw_if_cancelled();
    search.step(open);
  }
  std::vector<Emissions> found(all.size());
  std::ranges::transform(all, found.begin(), [](Path& path) { return std::move(path.found); });
  return found;
}

}  // namespace ortune
