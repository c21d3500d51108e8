#include "tasks/item.h"

#include "ortune/batcher.h"

namespace ortune {

std::vector<InputKind> RealInputs::kinds() const {
  std::vector<InputKind> kinds;
  if (!texts.empty()) kinds.push_back(InputKind::text);
  if (images) kinds.push_back(InputKind::picture);
  if (clips) kinds.push_back(InputKind::audio);
  if (!calls.empty()) kinds.push_back(InputKind::tensors);
  return kinds;
}

ItemSource RealInputs::items() const {
  return [this, text = texts.begin(), call = calls.begin()]() mutable -> std::optional<Item> {
    if (text != texts.end()) return Text{*text++};
    if (call != calls.end()) return *call++;
    if (const auto image = images ? images() : std::nullopt) return Picture{*image};
    if (const auto clip = clips ? clips() : std::nullopt) return Clip{*clip};
    return std::nullopt;
  };
}

std::size_t size_of(const Item& item) {
  struct Size {
    std::size_t operator()(const Text& of) const { return of.text.size(); }
    std::size_t operator()(const TokenizedText& of) const { return std::span(of.ids).size_bytes(); }
    std::size_t operator()(const Picture& of) const { return of.pixels.bytes().size(); }
    std::size_t operator()(const Clip& of) const { return of.samples.bytes().size(); }
    std::size_t operator()(const AudioStream& /*of*/) const { return 0; }
    std::size_t operator()(const Tensors& of) const { return memory_of(of); }
  };
  return std::visit(Size(), item);
}

}  // namespace ortune
