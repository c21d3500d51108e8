#include "media/pictures/ultralytics.h"

#include <fmt/format.h>

#include "base/python_literals.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "ortune/error.h"

namespace ortune {
namespace {

[[noreturn]] void reject_entry(const char* key, const char* example) {
  throw Error(ErrorCode::invalid_model,
              fmt::format("cannot read `{}` in the graph's metadata", key),
              fmt::format("Ultralytics writes it like `{}`", example), "export the model again");
}

/// A dictionary by index, which may have passed through JSON, or an older release's list.
std::optional<std::vector<std::string>> class_names_in(std::string_view text) {
  constexpr std::int64_t kMostClasses = 1 << 17;
  LiteralReader in(text);
  const bool keyed = in.take("{");
  if (!keyed && !in.take("[")) return std::nullopt;
  std::vector<std::string> names;
  while (!in.take(keyed ? "}" : "]")) {
    std::optional<std::int64_t> index = keyed ? in.number() : std::ssize(names);
    if (!index) index = parse_integer<std::int64_t>(in.string().value_or(""));
    if (!index || *index < 0 || *index >= kMostClasses || (keyed && !in.take(":"))) {
      return std::nullopt;
    }
    const auto numbered = in.number();  // A data set's classes may be plain numbers.
    const auto name = numbered ? std::to_string(*numbered) : in.string();
    if (!name) return std::nullopt;
    names.resize(std::max<std::size_t>(names.size(), *index + 1));
    names[*index] = repair_utf8(*name);
    in.take(",");
  }
  return names;
}

ImageSize image_size_in(std::string_view text) {
  LiteralReader in(text);
  if (!in.take("[")) in.take("(");
  const std::int64_t height = in.number().value_or(0);
  const std::int64_t width = in.take(",") ? in.number().value_or(height) : height;
  if (std::min(height, width) < 1 || std::max(height, width) > kLongestSide) {
    reject_entry("imgsz", "[640, 640]");
  }
  return {height, width};
}

}  // namespace

std::optional<Ultralytics> Ultralytics::of(const GraphInfo& graph) {
  const auto& all = graph.metadata.properties;
  const auto entry = [&](const char* key) { return all.contains(key) ? all.at(key) : ""; };
  if (!all.contains("names") ||
      (!all.contains("stride") && !all.contains("imgsz") && entry("author") != "Ultralytics")) {
    return std::nullopt;
  }
  auto names = class_names_in(entry("names"));
  if (!names) reject_entry("names", "{0: 'person', 1: 'bicycle'}");
  const std::string model = ascii_lower(entry("description") + entry("head"));
  Ultralytics found{.task = entry("task"),
                    .names = std::move(*names),
                    .is_classic = !all.contains("task") && !all.contains("author"),
                    .is_detr = contains_any(model, {"rtdetr", "rt-detr"}),
                    .names_head = all.contains("head")};
  if (all.contains("imgsz")) found.size = image_size_in(entry("imgsz"));
  found.stride = std::clamp<std::int64_t>(
      parse_integer<std::int64_t>(entry("stride")).value_or(found.stride), 1, 256);
  if (found.task.empty()) {
    const bool has_boxes = !graph.outputs.empty() &&
                           graph.outputs[0].shape.value_or(std::vector<Dimension>()).size() != 2;
    const bool has_masks = graph.outputs.size() == 2 && graph.outputs[1].name == "output1";
    found.task = has_masks ? "segment" : "detect";
    if (!has_boxes) found.task = "classify";
  }
  return found;
}

Preprocessing Ultralytics::preprocessing() const {
  if (task == "classify") {
    return {.fit = Fit::cover, .resized = size, .size = size, .rounds_to_even = true};
  }
  if (is_detr) return {.resized = size, .size = size, .like_opencv = true};
  return {.fit = Fit::letterbox,
          .resized = size,
          .multiple = is_classic ? 0 : stride,
          .like_opencv = true};
}

}  // namespace ortune
