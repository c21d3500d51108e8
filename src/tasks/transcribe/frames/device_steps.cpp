#include "tasks/transcribe/frames/device_steps.h"

#include <algorithm>

#include "base/named.h"
#include "graph/passes/match.h"
#include "tasks/floats.h"

namespace ortune {
namespace {

constexpr const char* kFrameNumbers = "frame_numbers";
constexpr const char* kMovesOn = "moves_on";

std::string later(const std::string& state) { return state + "/later"; }
std::string chosen(const std::string& state) { return state + "/chosen"; }

/// Makes the users of `value` take the output of `node`, which reads it.
void put_in_front(Editor& editor, const std::string& value, Node node) {
  const std::string result = node.output();
  for (Node* user : editor.consumers(value)) {
    for (std::size_t i = 0; i < user->inputs.size(); ++i) {
      if (user->inputs[i] == value) editor.set_input(*user, i, result);
    }
  }
  editor.add(std::move(node));
}

}  // namespace

void keep_on_device(Document& graph, const TransducerSpec& spec) {
  graph.graph.values.clear();
  edit_main(graph, [&](Editor& editor) {
    std::vector<Declaration>& inputs = editor.graph().inputs;
    if (const auto frames = std::ranges::find(inputs, kEncoded, &Declaration::name);
        frames != inputs.end()) {
      if (frames->shape && !frames->shape->empty()) frames->shape->front() = {};
      put_in_front(editor, kEncoded,
                   {.op = "Gather",
                    .inputs = {kEncoded, kFrameNumbers},
                    .outputs = {editor.unique_name("picked_frames")}});
      inputs.push_back({{.name = kFrameNumbers, .type = DataType::int32}});
    }
    if (find_named(inputs, spec.states[0]) == nullptr) return;
    inputs.push_back({{.name = kMovesOn, .type = DataType::boolean}});
    for (const std::string& state : spec.states) {
      Declaration twin = *find_named(inputs, state);
      put_in_front(
          editor, state,
          {.op = "Where", .inputs = {kMovesOn, later(state), state}, .outputs = {chosen(state)}});
      editor.graph().outputs.push_back({{.name = chosen(state), .type = twin.type}});
      twin.name = later(state);
      inputs.push_back(std::move(twin));
    }
  });
}

DeviceSteps::DeviceSteps(const TransducerSpec& spec, const Engine& decoder, const Engine* joiner,
                         const DeviceTensor& frames)
    : spec_(spec), decoder_(decoder), joiner_(joiner), frames_(frames.as(kEncoded)) {}

DeviceCall DeviceSteps::decoder_call(std::span<const Place> places) const {
  const std::int64_t rows = std::ssize(places);
  const Tensor moves_on(DataType::boolean, {1, rows, 1});
  Ints tokens;
  for (const Place& place : places) {
    moves_on.mutable_bytes()[tokens.size()] = static_cast<std::byte>(place.is_new);
    tokens.push_back(place.token);
  }
  DeviceCall call{.uploads = {{kMovesOn, moves_on}}, .resident = states_};
  for (const ValueInfo& input : decoder_.model().info().inputs) {
    if (input.name == kTargets) {
      call.uploads.push_back({input.name, integers_for(input, tokens, {rows, 1})});
    } else if (input.name == kTargetLength) {
      call.uploads.push_back({input.name, integers_for(input, Ints(rows, 1), {rows})});
    } else if (states_.empty() && std::ranges::count(spec_.states, input.name) > 0) {
      const Tensor zeros(input.type, {spec_.layers, rows, spec_.width});
      call.uploads.insert(call.uploads.end(), {{input.name, zeros}, {later(input.name), zeros}});
    }
  }
  for (std::size_t i = 0; i < spec_.states.size(); ++i) {
    call.kept.push_back({chosen(spec_.states[i])});
    call.kept.push_back({spec_.next_states[i]});
  }
  return call;
}

void DeviceSteps::keep_states(const DeviceCall& call) {
  states_.clear();
  for (const std::string& state : spec_.states) {
    states_.push_back(call.kept[states_.size()].as(state));
    states_.push_back(call.kept[states_.size()].as(later(state)));
  }
}

Tensor DeviceSteps::logits(std::span<const Place> places) {
  const auto first_output = [](const Engine& of) { return of.model().info().outputs[0].name; };
  DeviceCall call;
  if (joiner_ == nullptr) {
    call = decoder_call(places);
  } else if (states_.empty() || std::ranges::any_of(places, &Place::is_new)) {
    // A blank changes nothing for the decoder, so the other rows get what they had.
    DeviceCall own = decoder_call(places);
    own.kept.push_back({first_output(decoder_)});
    decoder_.run(own);
    keep_states(own);
    predicted_ = own.kept.back().as(kPredicted);
  }
  const Engine& last = joiner_ != nullptr ? *joiner_ : decoder_;
  std::vector<std::int32_t> frames(places.size());
  std::ranges::transform(places, frames.begin(), &Place::frame);
  call.uploads.push_back({kFrameNumbers, tensor_of(frames)});
  call.resident.push_back(frames_);
  if (joiner_ != nullptr) call.resident.push_back(predicted_);
  call.downloads = {{first_output(last)}};
  last.run(call);
  if (joiner_ == nullptr) keep_states(call);
  return call.downloads[0].tensor;
}

}  // namespace ortune
