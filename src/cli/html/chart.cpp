#include "cli/html/chart.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "cli/html/page.h"
#include "cli/wrap.h"

namespace ortune::cli {
namespace {

constexpr double kLeft = 58;
constexpr double kRight = 496;
constexpr double kTop = 18;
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
    svg += text_at(x.at(tick), kBottom + 17, "middle", fmt::format("{:g}", tick));
  }
  svg += text_at((kLeft + kRight) / 2, kBottom + 34, "middle", chart.x_title);
  svg += fmt::format(R"svg(<g transform="rotate(-90)">{}</g>)svg",
                     text_at(-(kTop + kBottom) / 2, 11, "middle", chart.y_title));
  if (const auto& limit = chart.limit) {
    svg += fmt::format(R"(<path class="limit" d="M{:.1f} {}V{}"/>)", x.at(limit->x), kTop, kBottom);
    svg += text_at(x.at(limit->x), kTop - 6, "middle", limit->label);
  }
  return svg;
}

/// Finds room for labels, clear of each other, of the points and of the chart's edges.
class LabelPlacer {
 public:
  void avoid(double x, double top, double bottom) {
    taken_.push_back({x - 5, top - 4, x + 5, bottom + 4});
  }

  /// As near to the point as there is room, with a line to it if that is far. If the chart is
  /// full, the label is left to the point's tooltip.
  std::string place(double x, double y, std::string_view label) {
    constexpr std::size_t kLongest = 36;
    const std::string text = shortened_to(kLongest, label);
    const double width = kCharacter * static_cast<double>(display_width(text));
    for (int step = 0; step < 4 * (kBottom - kTop) / kStep; ++step) {
      const int steps = step % 2 == 0 ? step / 2 : -(step + 1) / 2;
      const double middle = y + (kStep * steps);
      const bool far = std::abs(steps) > 1;
      const double gap = far ? 14 : 7;
      for (const bool right : {true, false}) {
        const double edge = right ? x + gap : x - gap;
        const double left = right ? edge : edge - width;
        if (!claim({left, middle - kHalfLine, left + width, middle + kHalfLine})) continue;
        const std::string leader = fmt::format(
            R"(<path class="leader" d="M{:.1f} {:.1f}L{:.1f} {:.1f}"/>)", x, y, edge, middle);
        return fmt::format(R"({}<g class="label">{}</g>)", far ? leader : "",
                           text_at(edge, middle + 4, right ? "start" : "end", text));
      }
    }
    return {};
  }

 private:
  static constexpr double kCharacter = 6.8;  // Generous, since the font is the reader's.
  static constexpr double kHalfLine = 7;
  static constexpr double kStep = 7.5;

  struct Box {
    double left;
    double top;
    double right;
    double bottom;
  };

  bool claim(const Box& box) {
    const auto overlaps = [&](const Box& other) {
      return box.left < other.right && other.left < box.right && box.top < other.bottom &&
             other.top < box.bottom;
    };
    const bool inside = box.left >= kLeft && box.right <= kRight + 22 && box.top >= kTop - 2 &&
                        box.bottom <= kBottom + 2;
    if (!inside || std::ranges::any_of(taken_, overlaps)) return false;
    taken_.push_back(box);
    return true;
  }

  std::vector<Box> taken_;
};

bool is_drawable(const Point& point) {
  return std::isfinite(point.x + point.y + point.low + point.high);
}

std::string marks_of(const Series& series, bool joined, const Axis& x, const Axis& y,
                     LabelPlacer& labels) {
  std::string line;
  std::string marks;
  for (const Point& point : series.points) {
    const double across = x.at(point.x);
    line += fmt::format("{:.1f},{:.1f} ", across, y.at(point.y));
    if (point.label.empty()) continue;
    if (point.high > point.low) {
      marks += fmt::format(R"(<path d="M{0:.1f} {1:.1f}h6m-3 0V{2:.1f}m-3 0h6"/>)", across - 3,
                           y.at(point.high), y.at(point.low));
      labels.avoid(across, y.at(point.high), y.at(point.low));
    }
    marks += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3"><title>{}</title></circle>)",
                         across, y.at(point.y), escape_html(point.label));
    labels.avoid(across, y.at(point.y), y.at(point.y));
  }
  if (joined) marks += fmt::format(R"(<polyline fill="none" points="{}"/>)", line);
  return fmt::format(R"(<g fill="{0}" stroke="{0}" stroke-width="1.5">{1}</g>)", series.key.colour,
                     marks);
}

std::string legend_of(const std::vector<Key>& keys, std::string_view caption) {
  std::string html = "<div>";
  for (auto key = keys.begin(); key != keys.end(); ++key) {
    if (std::find(keys.begin(), key, *key) != key) continue;
    html += fmt::format(R"(<span class="key"><i style="background:{}"></i>{}</span>)", key->colour,
                        escape_html(key->name));
  }
  return fmt::format(R"({}</div><p class="caption">{}</p>)", html, escape_html(caption));
}

}  // namespace

std::string series_colour(std::size_t index) {
  constexpr std::array kColours{"#2f6fde", "#e8833a", "#2ca58d", "#c0508a", "#9a6fd0"};
  constexpr double kGoldenAngle = 137.5;
  if (index < kColours.size()) return kColours[index];
  return fmt::format("hsl({:.1f} 55% 45%)", kGoldenAngle * static_cast<double>(index + 1));
}

Series& series_with(Chart& chart, const Key& key) {
  const auto found = std::ranges::find(chart.series, key, &Series::key);
  return found == chart.series.end() ? chart.series.emplace_back(Series{key}) : *found;
}

std::string markup_of(const Chart& chart) {
  std::vector<Series> drawn = chart.series;
  std::set<double> xs;
  std::vector<double> ys;
  std::vector<Key> keys;
  for (Series& series : drawn) {
    std::erase_if(series.points, [](const Point& point) { return !is_drawable(point); });
    if (!series.points.empty()) keys.push_back(series.key);
    for (const Point& point : series.points) {
      xs.insert(point.x);
      ys.push_back(std::max(point.y, point.high));
    }
  }
  if (xs.size() < 2) return {};
  if (chart.limit) xs.insert(chart.limit->x);
  const Axis x(std::vector<double>(xs.begin(), xs.end()), chart.log_x, kLeft, kRight);
  const Axis y(ys, false, kBottom, kTop);

  LabelPlacer placer;
  std::string marks;
  std::string labels;
  for (const Series& series : drawn) marks += marks_of(series, chart.joined, x, y, placer);
  for (const Series& series : drawn) {
    labels += fmt::format(R"(<g style="color:{}">)", series.key.colour);
    for (const Point& point : series.points) {
      if (!point.label.empty()) labels += placer.place(x.at(point.x), y.at(point.y), point.label);
    }
    labels += "</g>";
  }
  return fmt::format(R"(<svg viewBox="0 0 520 266" role="img" aria-label="{}">{}{}{}</svg>{})",
                     escape_html(chart.title), frame_of(chart, x, y), marks, labels,
                     legend_of(keys, chart.caption));
}

std::string markup_of(const DotChart& chart) {
  std::vector<Dot> dots = chart.dots;
  std::erase_if(
      dots, [](const Dot& dot) { return !std::isfinite(dot.x.value + dot.x.low + dot.x.high); });
  std::set<double> values;
  std::vector<double> ends{chart.line.value_or(0)};
  std::vector<Key> keys;
  for (const Dot& dot : dots) {
    values.insert(dot.x.value);
    ends.push_back(std::max(dot.x.value, dot.x.high));
    keys.push_back(dot.key);
  }
  if (values.size() < 2) return {};
  const Axis x(ends, false, 3, 97);  // In per cent of the cell's width.

  std::string ticks;
  std::string rules;
  for (const double tick : x.ticks()) {
    ticks += fmt::format(R"(<span style="left:{:.1f}%">{:g}</span>)", x.at(tick), tick);
    rules += fmt::format(R"(<u style="left:{:.1f}%"></u>)", x.at(tick));
  }
  if (chart.line) {
    rules += fmt::format(R"(<u class="one" style="left:{:.1f}%"></u>)", x.at(*chart.line));
  }
  std::string html =
      fmt::format(R"({}<table class="dots"><tr><td></td><td>{}&nbsp;</td><td></td></tr>)",
                  legend_of(keys, chart.caption), ticks);
  for (const Dot& dot : dots) {
    const double low = x.at(std::max(0.0, dot.x.low));
    html += fmt::format(
        R"(<tr><td>{}</td><td style="color:{}">{}<s style="left:{:.1f}%;width:{:.1f}%"></s>)"
        R"(<i style="left:{:.1f}%"></i></td><td>{}</td></tr>)",
        escape_html(dot.label), dot.key.colour, rules, low, x.at(dot.x.high) - low,
        x.at(dot.x.value), escape_html(dot.value));
  }
  return html + "</table>";
}

}  // namespace ortune::cli
