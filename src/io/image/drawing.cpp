#include "ortune/drawing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <ranges>

#include "base/files.h"
#include "io/image/codecs.h"
#include "io/libraries/cairo.h"
#include "ortune/error.h"
#include "ortune/text.h"

namespace ortune {
namespace {

class BoxPainter {
 public:
  BoxPainter(const Cairo& cairo, Cairo::Canvas* canvas, double width, double height)
      : cairo_(cairo),
        canvas_(canvas),
        width_(width),
        height_(height),
        font_size_(std::max(11.0, std::round((width + height) / 80))) {
    cairo.set_line_width(canvas, std::round(font_size_ / 6));
    cairo.select_font(canvas, "sans-serif", 0, Cairo::kBold);
    cairo.set_font_size(canvas, font_size_);
  }

  void box(const Detection& object) const {
    const auto [left, top, right, bottom] = inside(object);
    use_colour_of(object);
    cairo_.rectangle(canvas_, left, top, right - left, bottom - top);
    cairo_.stroke(canvas_);
  }

  /// Above the box, or inside it where that would leave the picture.
  void label(const Detection& object) const {
    const std::string text = fmt::format(
        "{} {:.2f}", object.label.empty() ? std::to_string(object.index) : printable(object.label),
        object.score);
    Cairo::Extents extents{};
    cairo_.text_extents(canvas_, text.c_str(), &extents);
    const double margin = font_size_ / 4;
    const double wide = extents[4] + (2 * margin);
    const double tall = font_size_ + margin;
    const auto [left, top, right, bottom] = inside(object);
    const double x = std::max(0.0, std::min(left, width_ - wide));
    const double y = top < tall ? top : top - tall;
    use_colour_of(object);
    cairo_.rectangle(canvas_, x, y, wide, tall);
    cairo_.fill(canvas_);
    cairo_.set_colour(canvas_, 0, 0, 0);
    cairo_.move_to(canvas_, x + margin, y + font_size_ - (margin / 4));
    cairo_.show_text(canvas_, text.c_str());
  }

 private:
  [[nodiscard]] std::array<double, 4> inside(const Detection& object) const {
    std::array<double, 4> box{};
    for (std::size_t i = 0; i < box.size(); ++i) {
      box[i] = std::clamp<double>(std::round(object.box[i]), 0, i % 2 == 0 ? width_ : height_);
    }
    return box;
  }

  /// Light enough for black text. The golden ratio keeps the hues of neighbouring classes apart.
  void use_colour_of(const Detection& object) const {
    const auto channel = [&](double third) {
      const double turns = (static_cast<double>(object.index) * std::numbers::phi) + (third / 3);
      return 0.68 + (0.32 * std::cos(2 * std::numbers::pi * turns));
    };
    cairo_.set_colour(canvas_, channel(0), channel(1), channel(2));
  }

  const Cairo& cairo_;
  Cairo::Canvas* canvas_;
  double width_;
  double height_;
  double font_size_;
};

int append_png(void* file, const unsigned char* data, unsigned length) noexcept try {
  static_cast<std::string*>(file)->append(reinterpret_cast<const char*>(data), length);
  return 0;
} catch (const std::exception&) {
  return 1;  // cairo's status for a lack of memory.
}

}  // namespace

void draw_objects(const Tensor& image, const Detections& objects,
                  const std::filesystem::path& path) {
  constexpr std::int64_t kLongest = 32'767;  // cairo's limit.
  const std::string message = fmt::format("cannot draw `{}`", path.string());
  const Shape& shape = image.shape();
  if (image.type() != DataType::uint8 || shape.size() != 3 || shape[2] != 3 ||
      std::max(shape[0], shape[1]) > kLongest) {
    throw Error(ErrorCode::invalid_input, message,
                fmt::format("the picture is {} {}", to_string(image.type()), to_string(shape)),
                "pass uint8 [height, width, 3], with sides of up to 32,767");
  }
  static const Cairo cairo;
  const auto rgb = image.data<std::uint8_t>();
  std::vector<std::uint32_t> pixels(rgb.size() / 3);
  for (std::size_t i = 0; i < pixels.size(); ++i) {
    pixels[i] = (std::uint32_t{rgb[3 * i]} << 16U) | (std::uint32_t{rgb[(3 * i) + 1]} << 8U) |
                rgb[(3 * i) + 2];
  }
  const auto width = static_cast<int>(shape[1]);
  const auto height = static_cast<int>(shape[0]);
  const auto surface = owned_by(cairo.surface_for(reinterpret_cast<unsigned char*>(pixels.data()),
                                                  Cairo::kRgb24, width, height, 4 * width),
                                cairo.destroy_surface);
  const auto canvas = owned_by(cairo.create(surface.get()), cairo.destroy);
  const BoxPainter painter(cairo, canvas.get(), width, height);
  // The best are on top, and no box crosses a label.
  for (const Detection& object : std::views::reverse(objects)) painter.box(object);
  for (const Detection& object : std::views::reverse(objects)) painter.label(object);
  std::string file;
  int status = cairo.status(canvas.get());
  if (status == 0) status = cairo.write_png(surface.get(), append_png, &file);
  if (status != 0) {
    throw Error(ErrorCode::runtime, message, cairo.status_text(status),
                "check that the system has a font");
  }
  write_file(path, file);
}

}  // namespace ortune
