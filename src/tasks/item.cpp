#include "tasks/item.h"

#include <fmt/format.h>

#include "base/strings.h"
#include "ortune/batcher.h"
#include "ortune/error.h"

namespace ortune {
namespace {

ItemSource with_true_classes(ItemSource source, std::span<const std::size_t> classes,
                             std::shared_ptr<const std::size_t> unreadable) {
  return [source = std::move(source), classes, unreadable = std::move(unreadable),
          given = std::size_t{0}]() mutable {
    std::optional<Item> item = source();
    const std::size_t at = given + (unreadable ? *unreadable : 0);
    if (item ? at >= classes.size() : at != classes.size()) {
      throw Error(ErrorCode::invalid_input, "the labels do not fit the inputs",
                  fmt::format("there are {} inputs than the {}", item ? "more" : "fewer",
                              counted(std::ssize(classes), "label")),
                  "give one label for each input, in order");
    }
    if (!item) return item;
    ++given;
    if (auto* text = std::get_if<Text>(&*item)) text->true_class = classes[at];
    if (auto* picture = std::get_if<Picture>(&*item)) picture->true_class = classes[at];
    return item;
  };
}

}  // namespace

std::vector<InputKind> RealInputs::kinds() const {
  std::vector<InputKind> kinds;
  if (!texts.empty()) kinds.push_back(InputKind::text);
  if (images) kinds.push_back(InputKind::picture);
  if (clips) kinds.push_back(InputKind::audio);
  if (!calls.empty()) kinds.push_back(InputKind::tensors);
  return kinds;
}

ItemSource RealInputs::items(std::span<const std::size_t> true_classes) const {
  if (!true_classes.empty()) return with_true_classes(items(), true_classes, unreadable);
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

std::optional<std::size_t> true_class_of(const Item& item) {
  if (const auto* text = std::get_if<Text>(&item)) return text->true_class;
  if (const auto* picture = std::get_if<Picture>(&item)) return picture->true_class;
  return std::nullopt;
}

}  // namespace ortune
