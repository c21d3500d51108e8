#include "tasks/transcribe/frames/transducer.h"

#include <fmt/format.h>

#include <algorithm>

#include "graph/graph.h"
#include "pipeline/rows.h"
#include "tasks/floats.h"
#include "tasks/transcribe/frames/favoured.h"

namespace ortune {
namespace {

/// One utterance's place in the search.
struct Path {
  Tensor frames;  ///< A row for each, as the joiner takes it.
  std::size_t count = 0;
  FavouredWords favoured;
  std::size_t token = 0;  ///< The last that was said.
  std::size_t frame = 0;
  std::size_t on_this_frame = 0;
  /// Each is `[layers, width]`: before the decoder has read `token`, and after.
  std::vector<std::vector<float>> states;
  std::vector<std::vector<float>> next_states;
  std::optional<Tensor> predicted;  ///< For the joiner, once the decoder has read `token`.
  Emissions found;
  // Only on a device.
  std::size_t first_frame = 0;  ///< Its place among the frames of all paths.
  bool has_new_token = false;
};

using Paths = std::vector<Path*>;

/// `[frames, width, 1]`.
Tensor frames_as_rows(const Transducer::Input& input) {
  const Shape& shape = input.frames.shape();
  const Tensor rows(DataType::float32, {static_cast<std::int64_t>(input.count), shape[1], 1});
  const auto from = input.frames.data<float>();
  for (std::size_t i = 0; float& value : rows.mutable_data<float>()) {
    value = from[(i % shape[1] * shape[2]) + (i / shape[1])];
    ++i;
  }
  return rows;
}

class TransducerSearch {
 public:
  explicit TransducerSearch(const Transducer& model)
      : model_(model), spec_(model.spec), graphs_(model.graphs) {}

  void step(const Paths& paths) const {
    take_each(paths, graphs_.joiner ? run_joiner(paths) : run_decoder(paths));
  }

  /// `all` includes the paths that have ended.
  void step(const Paths& all, DeviceSteps& device) const {
    std::vector<DeviceSteps::Place> places;
    for (Path* path : all) {
      const std::size_t frame = path->frame < path->count ? path->first_frame + path->frame : 0;
      places.push_back({static_cast<std::int64_t>(path->token),
                        std::exchange(path->has_new_token, false),
                        static_cast<std::int32_t>(frame)});
    }
    take_each(all, device.logits(places));
  }

 private:
  static constexpr std::size_t kMostDurations = 16;

  void take_each(const Paths& paths, const Tensor& given) const {
    const Tensor logits = converted(given, DataType::float32);
    const std::size_t width = logits.size() / paths.size();
    if (width < model_.pieces.texts.size() || width > model_.pieces.texts.size() + kMostDurations) {
      throw Error(ErrorCode::invalid_model, "the model's tokens do not fit its graphs",
                  fmt::format("it has {} tokens, and the joiner gives {} logits",
                              model_.pieces.texts.size(), width),
                  "use the list of tokens that was exported with them");
    }
    for (std::size_t row = 0; row < paths.size(); ++row) {
      Path& path = *paths[row];
      if (path.frame < path.count) take(path, logits.data<float>().subspan(row * width, width));
    }
  }

  static Tensor frames_of(const Paths& paths) {
    std::vector<Tensor> rows;
    for (const Path* path : paths) rows.push_back(path->frames.rows(path->frame, 1));
    return join_rows(rows);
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
    if (input.name == kEncoded) return frames_of(paths);
    const auto which = std::ranges::find(spec_.states, input.name) - spec_.states.begin();
    const Tensor floats(DataType::float32, {spec_.layers, rows, spec_.width});
    for_each_layer(paths, [&](const Path& path, std::size_t own, std::size_t at) {
      std::copy_n(&path.states.at(which)[own], spec_.width, &floats.mutable_data<float>()[at]);
    });
    return converted(floats, input.type);
  }

  /// Keeps the next states, and returns the first output.
  [[nodiscard]] Tensor run_decoder(const Paths& paths) const {
    const Engine& decoder = *graphs_.decoder;
    Tensors inputs;
    for (const ValueInfo& input : decoder.model().info().inputs) {
      inputs.push_back({input.name, input_for(input, paths)});
    }
    std::vector<std::string> wanted = spec_.next_states;
    wanted.push_back(decoder.model().info().outputs[0].name);
    const Tensors outputs = decoder.run(inputs, wanted);
    for (std::size_t which = 0; which < spec_.states.size(); ++which) {
      const Tensor all = converted(outputs[which].tensor, DataType::float32);
      if (all.shape() != Shape{spec_.layers, std::ssize(paths), spec_.width}) {
        reject_module(decoder.model(), "its states change their shape");
      }
      for_each_layer(paths, [&](Path& path, std::size_t own, std::size_t at) {
        std::copy_n(&all.data<float>()[at], spec_.width, &path.next_states[which][own]);
      });
    }
    return outputs.back().tensor;
  }

  /// A blank changes nothing for the decoder, so it runs only after a token.
  void predict(Paths paths) const {
    std::erase_if(paths, [](const Path* path) { return path->predicted.has_value(); });
    if (paths.empty()) return;
    const Tensor all = graphs_.predicted.from(run_decoder(paths));
    for (std::size_t row = 0; row < paths.size(); ++row) paths[row]->predicted = all.rows(row, 1);
  }

  [[nodiscard]] Tensor run_joiner(const Paths& paths) const {
    predict(paths);
    std::vector<Tensor> predicted;
    for (const Path* path : paths) predicted.push_back(path->predicted.value_or(Tensor()));
    const Tensors inputs{{graphs_.frame.input.name, frames_of(paths)},
                         {graphs_.predicted.input.name, join_rows(predicted)}};
    const std::string& logits = graphs_.joiner->model().info().outputs[0].name;
    return graphs_.joiner->run(inputs, {&logits, 1})[0].tensor;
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
      path.predicted.reset();
      path.has_new_token = true;
      if (duration == 0 && ++path.on_this_frame < spec_.most_on_a_frame) return;
      // A limit of one or two tokens is part of how the model decodes, and no loop.
      path.found.cut_off |= duration == 0 && path.on_this_frame > 2;
    }
    path.frame += std::max<std::size_t>(duration, 1);
    path.on_this_frame = 0;
  }

  const Transducer& model_;
  const TransducerSpec& spec_;
  const StepGraphs& graphs_;
};

/// The frames of all utterances, end to end.
DeviceTensor frames_on_device(const StepGraphs& graphs, std::span<const Transducer::Input> inputs,
                              std::vector<Path>& paths) {
  const DeviceRows& mover = *graphs.device_rows;
  DeviceTensors pieces;
  for (std::size_t i = 0, total = 0; i < inputs.size(); ++i) {
    const Transducer::Input& input = inputs[i];
    if (input.count == 0) continue;
    pieces.push_back(input.on_device.value
                         ? mover.transposed(input.on_device)
                         : mover.transposed(converted(input.frames, graphs.frame.input.type)));
    paths[i].first_frame = std::exchange(total, total + pieces.back().shape[0]);
  }
  return mover.join(std::move(pieces));
}

}  // namespace

std::vector<Emissions> Transducer::decode(std::span<const Input> inputs) const {
  const std::vector zeros(spec.states.size(), std::vector<float>(spec.layers * spec.width));
  std::vector<Path> all;
  all.reserve(inputs.size());
  Paths open;
  for (const Input& input : inputs) {
    open.push_back(&all.emplace_back(Path{.frames = input.count == 0 || graphs.device_rows
                                                        ? Tensor()
                                                        : graphs.frame.from(frames_as_rows(input)),
                                          .count = input.count,
                                          .favoured = {pieces, input.prompt},
                                          .token = pieces.blank,
                                          .states = zeros,
                                          .next_states = zeros}));
  }
  const TransducerSearch search(*this);
  const auto has_ended = [](const Path* path) { return path->frame >= path->count; };
  std::optional<DeviceSteps> device;
  while (!std::ranges::all_of(open, has_ended)) {
    graphs.decoder->context().throw_if_cancelled();
    if (!graphs.device_rows) {
      std::erase_if(open, has_ended);
      search.step(open);
      continue;
    }
    if (!device) {
      device.emplace(spec, *graphs.decoder, graphs.joiner.get(),
                     frames_on_device(graphs, inputs, all));
    }
    search.step(open, *device);
  }
  std::vector<Emissions> found(all.size());
  std::ranges::transform(all, found.begin(), [](Path& path) { return std::move(path.found); });
  return found;
}

}  // namespace ortune
