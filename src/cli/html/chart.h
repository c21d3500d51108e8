#pragma once

// Charts as markup that needs no script. All text is escaped.

#include <optional>
#include <string>
#include <vector>

#include "ortune/plan.h"

namespace ortune::cli {

/// A colour and what it stands for. A page gives each colour one meaning.
struct Key {
  std::string name;
  std::string colour;

  friend bool operator==(const Key&, const Key&) = default;
};

struct Point {
  double x = 0;
  double y = 0;
  std::string label;  ///< Without one, the point is only a corner of its series' line.
  double low = 0;     ///< The interval of `y`, if `high` is above it.
  double high = 0;
};

struct Series {
  Key key;
  std::vector<Point> points;
};

struct Chart {
  std::string title;
  std::string x_title;
  std::string y_title;
  std::string caption;
  std::vector<Series> series;
  bool joined = true;  ///< Lines, or only dots.
  bool log_x = false;
  std::optional<Point> limit;  ///< A line across the chart at its `x`.
};

struct Dot {
  std::string label;
  Ratio x;
  std::string value;
  Key key;
};

/// A row for each dot and its interval, so that any number of long labels fit.
struct DotChart {
  std::string title;
  std::string caption;
  std::optional<double> line;
  std::vector<Dot> dots;
};

/// A different colour for each index.
std::string series_colour(std::size_t index);
/// Adds the series if the chart lacks it.
Series& series_with(Chart& chart, const Key& key);

// Each is empty if there are fewer than two values of x.
std::string markup_of(const Chart& chart);
std::string markup_of(const DotChart& chart);

}  // namespace ortune::cli
