#include "graph/precision/channel_groups.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/json.h"
#include "graph/ops/operator.h"
#include "graph/precision/convolution.h"

namespace ortune {
namespace {

class Grouper {
 public:
  explicit Grouper(const Editor& editor) : editor_(editor) {
    for (Node* node : editor.nodes()) {
      if (const auto layer = Convolution::of(editor, *node)) {
        convolutions_.insert(node);
        groups_.push_back(
            {{node->output()}, {node}, {}, layer->filters, layer->weights.shape().size()});
        owners_[node->output()] = groups_.size() - 1;
      } else if (node->outputs.size() == 1 && ops::of(*node).is(ops::kCommutesWithScale)) {
        join(*node);
      }
    }
  }

  std::vector<ChannelGroup> finish() {
    std::vector<ChannelGroup> usable;
    for (ChannelGroup& group : groups_) {
      if (find_readers(group) && !group.readers.empty()) usable.push_back(std::move(group));
    }
    return usable;
  }

 private:
  /// Merges the groups of the node's inputs, if all have one, into the earliest.
  void join(const Node& node) {
    std::set<std::size_t> parts;
    for (const std::string& name : node.inputs) {
      if (!owners_.contains(name)) return;
      parts.insert(owners_[name]);
    }
    if (parts.empty()) return;
    const std::size_t first = *parts.begin();
    ChannelGroup& whole = groups_[first];
    parts.erase(first);
    if (std::ranges::any_of(parts, [&](std::size_t part) {
          return groups_[part].channels != whole.channels || groups_[part].rank != whole.rank;
        })) {
      return;
    }
    for (const std::size_t index : parts) {
      const ChannelGroup part = std::exchange(groups_[index], {});
      for (const std::string& name : part.values) owners_[name] = first;
      whole.values.insert(whole.values.end(), part.values.begin(), part.values.end());
      whole.writers.insert(whole.writers.end(), part.writers.begin(), part.writers.end());
    }
    whole.values.push_back(node.output());
    owners_[node.output()] = first;
  }

  /// Returns false if a value is used by its name, does not fit the convolution that reads it, or
  /// leaves the group in the middle of what could be integer work.
  bool find_readers(ChannelGroup& group) const {
    for (const std::string& name : group.values) {
      if (editor_.is_output(name)) return false;
      for (Node* user : editor_.consumers(name)) {
        const bool inside = std::ranges::count(group.values, user->output()) > 0;
        if (!user->subgraphs.empty() || (!inside && user->is_any({"Add", "Concat", "Clip"}))) {
          return false;
        }
        if (!convolutions_.contains(user)) continue;
        const auto layer = Convolution::of(editor_, *user);
        if (!layer || layer->input_channels() != group.channels) return false;
        group.readers.push_back(user);
      }
    }
    return true;
  }

  const Editor& editor_;
  std::set<const Node*> convolutions_;
  std::vector<ChannelGroup> groups_;
  std::map<std::string, std::size_t> owners_;
};

/// Multiplies each window of the weights by `factor(filter, input channel)`.
template <class Factor>
void scale_weights(Editor& editor, const Convolution& layer, Factor factor) {
  const Tensor scaled(DataType::float32, layer.weights.shape());
  const float* source = layer.weights.data<float>().data();
  float* target = scaled.mutable_data<float>().data();
  for (std::size_t filter = 0; filter < layer.filters; ++filter) {
    const std::size_t first = layer.first_input(filter);
    for (std::size_t channel = first; channel < first + layer.depth; ++channel) {
      const float by = factor(filter, channel);
      for (std::size_t tap = 0; tap < layer.taps; ++tap) *target++ = *source++ * by;
    }
  }
  editor.set_input(*layer.node, layer.node->position("weights"),
                   editor.add_constant(layer.node->output() + "/weights", scaled));
}

/// Gives the true values to the users that are no part of the group.
void restore_at_exits(Editor& editor, const ChannelGroup& group, std::span<const float> scales) {
  Shape shape(group.rank - 1, 1);
  shape[0] = std::ssize(scales);
  for (const std::string& name : group.values) {
    std::vector<Node*> exits = editor.consumers(name);
    std::erase_if(exits, [&](const Node* user) {
      return user->is_any({"Shape", "Size"}) || std::ranges::count(group.readers, user) > 0 ||
             std::ranges::count(group.values, user->output()) > 0;
    });
    if (exits.empty()) continue;
    const std::string factors = editor.add_constant(
        name + "/equalization", tensor_of(std::vector(scales.begin(), scales.end()), shape));
    const std::string restored =
        editor.add(name + "/restored", {.op = "Mul", .inputs = {name, factors}});
    for (Node* user : exits) {
      for (std::size_t i = 0; i < user->inputs.size(); ++i) {
        if (user->inputs[i] == name) editor.set_input(*user, i, restored);
      }
    }
  }
}

}  // namespace

std::vector<ChannelGroup> find_channel_groups(const Editor& editor) {
  return Grouper(editor).finish();
}

void equalize(Editor& editor, const ChannelGroup& group, std::span<const float> scales) {
  const auto layer_of = [&](Node* node) {
    std::optional<Convolution> layer = Convolution::of(editor, *node);
    if (!layer) reject_json("the scales make a weight overflow");
    return std::move(*layer);
  };
  for (Node* node : group.writers) {
    Convolution layer = layer_of(node);
    scale_weights(editor, layer, [&](std::size_t out, std::size_t) { return 1 / scales[out]; });
    std::ranges::transform(layer.bias, scales, layer.bias.begin(), std::divides());
    editor.set_input(*node, node->position("bias"),
                     editor.add_constant(node->output() + "/bias", tensor_of(layer.bias)));
  }
  for (Node* node : group.readers) {
    scale_weights(editor, layer_of(node), [&](std::size_t, std::size_t in) { return scales[in]; });
  }
  restore_at_exits(editor, group, scales);
}

}  // namespace ortune
