#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "cli/html/page.h"

namespace ortune::cli {
namespace {

constexpr std::array kColours{"#2f6fde", "#e8833a", "#2ca58d", "#c0508a", "#8a7fd6", "#8d99a8"};
constexpr double kLeft = 58;
constexpr double kRight = 505;
constexpr double kTop = 14;
constexpr double kBottom = 225;

/// Maps values to pixels, between round numbers. One that is not logarithmic starts at 0.
class Axis {
 public:
  Axis(const std::vector<double>& values, bool logarithmic, double from, double to)
      : logarithmic_(logarithmic), from_(from), to_(to) {
    const double most = std::max(std::ranges::max(values), 1e-12);
    if (logarithmic) {
      const double least = std::max(std::ranges::min(values), 1e-12);
      const double base = most / least > 300 ? 10 : 2;
      ticks_ = {std::pow(base, std::floor((std::log(least) / std::log(base)) + 1e-9))};
      while (ticks_.size() < 2 || ticks_.back() < most * 0.999) {
        ticks_.push_back(ticks_.back() * base);
      }
      return;
    }
    double step = std::pow(10, std::floor(std::log10(most / 5)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= most / step > 6 ? factor : 1;
    ticks_ = {0};
    while (ticks_.back() < most) ticks_.push_back(step * static_cast<double>(ticks_.size()));
  }

  [[nodiscard]] double at(double value) const {
    const auto scaled = [&](double x) {
      return logarithmic_ ? std::log(std::max(x, ticks_[0])) : x;
    };
    return from_ + ((to_ - from_) * (scaled(value) - scaled(ticks_[0])) /
                    (scaled(ticks_.back()) - scaled(ticks_[0])));
  }
  [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }

 private:
  bool logarithmic_;
  double from_;
  double to_;
  std::vector<double> ticks_;
};

std::string text_at(double x, double y, std::string_view anchor, std::string_view text) {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)", x, y, anchor,
                     escape_html(text));
}

std::string frame_of(const Chart& chart, const Axis& x, const Axis& y) {
  std::string svg;
  for (const double tick : y.ticks()) {
    svg += fmt::format(R"(<path class="grid" d="M{} {:.1f}H{}"/>)", kLeft, y.at(tick), kRight);
    svg += text_at(kLeft - 6, y.at(tick) + 4, "end", fmt::format("{:g}", tick));
  }
  for (const double tick : x.ticks()) {
    svg += text_at(x.at(tick), kBottom + 15, "middle", fmt::format("{:g}", tick));
  }
  svg += text_at((kLeft + kRight) / 2, kBottom + 32, "middle", chart.x_title);
  svg += fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg",
                     text_at(-(kTop + kBottom) / 2, 10, "middle", chart.y_title));
  if (const auto& limit = chart.limit) {
    svg += fmt::format(
        R"(<path class="limit" stroke="#d64545" stroke-dasharray="4 3" d="M{:.1f} {}V{}"/>)",
        x.at(limit->x), kTop, kBottom);
    svg += text_at(x.at(limit->x), kTop - 4, "end", limit->label);
  }
  return svg;
}

}  // namespace

std::string svg_of(const Chart& chart) {
  std::vector<double> xs;
  std::vector<double> ys;
  if (chart.limit) xs.push_back(chart.limit->x);
  const auto is_finite = [](const Point& point) { return std::isfinite(point.x + point.y); };
  for (const Series& series : chart.series) {
    for (const Point& point : series.points) {
      xs.push_back(is_finite(point) ? point.x : 1);
      ys.push_back(is_finite(point) ? point.y : 0);
    }
  }
  const Axis x(xs, chart.log_x, kLeft, kRight);
  const Axis y(ys, false, kBottom, kTop);
  std::string svg = fmt::format(R"(<svg viewBox="0 0 520 264" role="img" aria-label="{}">{})",
                                escape_html(chart.title), frame_of(chart, x, y));
  const std::size_t bottom = svg.size();  // Later series go under the earlier ones.
  std::string keys;
  for (std::size_t index = 0; const Series& series : chart.series) {
    const char* colour = kColours[index++ % kColours.size()];
    std::string line;
    for (const Point& point : series.points) {
      if (!is_finite(point)) continue;
      line += fmt::format("{:.1f},{:.1f} ", x.at(point.x), y.at(point.y));
      if (point.label.empty()) continue;
      svg.insert(
          bottom,
          fmt::format(
              R"(<circle cx="{:.1f}" cy="{:.1f}" r="4" fill="{}"><title>{}</title></circle>)",
              x.at(point.x), y.at(point.y), colour, escape_html(point.label)));
    }
    if (chart.joined) {
      svg += fmt::format(R"(<polyline fill="none" stroke="{}" stroke-width="2" points="{}"/>)",
                         colour, line);
    }
    if (line.empty()) continue;
    keys += fmt::format(R"(<span class="key"><b style="color:{}">&#9679;</b> {}</span>)", colour,
                        escape_html(series.name));
  }
  return fmt::format("{}</svg><div>{}</div>", svg, keys);
}

}  // namespace ortune::cli
