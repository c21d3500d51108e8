#include "graph/kernels/feature_maps.h"

#include <algorithm>
#include <cstring>

namespace ortune {

std::int64_t FeatureMap::channels() const {
  std::int64_t total = 0;
  for (const MapPiece& piece : pieces) total += piece.channels;
  return total;
}

FeatureMap FeatureMap::cut(std::int64_t start, std::int64_t count) const {
  FeatureMap result{.extent = extent};
  for (MapPiece piece : pieces) {
    const std::int64_t first = std::max<std::int64_t>(start, 0);
    const std::int64_t end = std::min(start + count, piece.channels);
    start -= piece.channels;
    piece.start += first;
    piece.channels = end - first;
    if (piece.channels > 0) result.pieces.push_back(std::move(piece));
  }
  return result;
}

void FeatureMap::append(const FeatureMap& other) {
  for (const MapPiece& piece : other.pieces) {
    MapPiece& last = pieces.back();
    if (last.value == piece.value && last.shift == piece.shift &&
        last.start + last.channels == piece.start) {
      last.channels += piece.channels;
    } else {
      pieces.push_back(piece);
    }
  }
}

const FeatureMap* FeatureMaps::find(const std::string& value) const {
  const auto found = twins_.find(value);
  return found == twins_.end() ? nullptr : &found->second;
}

const FeatureMap* FeatureMaps::computed(const std::string& value) const {
  return transposed_.contains(value) ? nullptr : find(value);
}

FeatureMap FeatureMaps::enter(const std::string& value, std::int64_t rank, std::int64_t channels) {
  if (const FeatureMap* known = find(value)) return *known;
  const Fact& fact = match.facts[value];
  Sizes extent =
      fact.rank() == rank && fact.shape ? *fact.shape : match.facts.symbols().any_shape(rank);
  extent.erase(extent.begin() + 1);
  const Node* source = match.editor.producer(value);
  const std::string twin =
      moves_channels(source, rank, false)
          ? source->input()
          : match.editor.add(value + "/last", moving_channels(value, rank, true));
  transposed_.insert(value);
  return twins_[value] = {{{twin, channels, 0, channels}}, extent};
}

void FeatureMaps::define(const std::string& value, const FeatureMap& twin) {
  twins_.try_emplace(value, twin);
}

FeatureMap FeatureMaps::add(const fused::Signature& op, const FeatureMap& input, Operands operands,
                            const fused::Attributes& attributes, const std::string& hint,
                            Sizes extent) {
  Editor& editor = match.editor;
  std::vector<std::int32_t> parts;
  for (std::size_t i = 0; const MapPiece& piece : input.pieces) {
    operands[fused::kPartNames.at(i++)] = piece.value;
    for (const std::int64_t each : {piece.width, piece.start, piece.channels, piece.shift}) {
      parts.push_back(static_cast<std::int32_t>(each));
    }
  }
  operands["parts"] =
      editor.add_constant(hint + "/parts", tensor_of(parts, {std::ssize(input.pieces), 4}));
  fused::Attributes sized = attributes;
  if (sized.columns == 0) sized.columns = input.channels();
  const std::string result = editor.unique_name(hint + "/last");
  editor.add(fused_node(editor, op, std::move(operands), {{"output", result}}, sized));
  return {{{result, sized.columns, 0, sized.columns}}, std::move(extent)};
}

FeatureMap FeatureMaps::copy_of(const FeatureMap& map) {
  const auto [copy, is_new] = copies_.try_emplace(map.pieces);
  if (is_new) copy->second = add(fused::kCombine, map, {}, {}, map.pieces[0].value, map.extent);
  return copy->second;
}

FeatureMap FeatureMaps::plain(const FeatureMap& map) { return map.is_plain() ? map : copy_of(map); }

std::string FeatureMaps::whole(const FeatureMap& map) {
  const MapPiece& first = map.pieces[0];
  return map.is_plain() && first.channels == first.width ? first.value
                                                         : copy_of(map).pieces[0].value;
}

Sizes FeatureMaps::extent_after(const Window& window, Sizes extent) const {
  Symbols& symbols = match.facts.symbols();
  const auto pass = [&](const WindowAxis& axis, Size& size) {
    const std::int64_t added = axis.slack() + axis.stride;
    if (added != 0) size = symbols.sum(size, {added});
    if (axis.stride != 1) size = symbols.quotient(size, {axis.stride});
  };
  if (extent.size() == 3) pass(window.y, extent[1]);
  pass(window.x, extent.back());
  return extent;
}

void FeatureMaps::finish() {
  Editor& editor = match.editor;
  for (const auto& [value, twin] : twins_) {
    if (transposed_.contains(value)) continue;
    // All outputs of a Split have twins, so it is gone after the first.
    if (Node* producer = editor.producer(value)) editor.remove(*producer);
    Node back = moving_channels(whole(twin), twin.rank(), false);
    back.outputs = {value};
    const Ints order = *back.find<Ints>("perm");
    const std::string last = editor.add(std::move(back)).input();
    const NodeBuilder make{editor, last};
    for (Node* user : editor.consumers(value)) {
      if (moves_channels(user, twin.rank(), true)) {
        editor.replace(*user, {.op = "Identity", .inputs = {last}});
      } else if (user->is("Shape") && user->attributes.empty()) {
        editor.replace(*user,
                       {.op = "Gather", .inputs = {make.add("Shape", {last}), make.list(order)}});
      }
    }
  }
}

Tensor channels_last(const Tensor& constant, std::int64_t rank) {
  Shape shape = constant.shape();
  shape.insert(shape.begin(), rank - shape.size(), 1);
  const auto channels = static_cast<std::size_t>(shape[1]);
  std::rotate(shape.begin() + 1, shape.begin() + 2, shape.end());
  const Tensor result(DataType::float32, shape);
  const std::size_t pixels = constant.size() / channels / shape[0];
  const auto to = result.mutable_data<float>();
  for (std::size_t i = 0; const float value : constant.data<float>()) {
    const std::size_t picture = i / pixels / channels;
    to[(((picture * pixels) + (i % pixels)) * channels) + (i / pixels % channels)] = value;
    ++i;
  }
  return result;
}

}  // namespace ortune
