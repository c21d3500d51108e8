#pragma once

// A page of tables and charts that needs no script and no other file. All text is escaped here.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/text.h"

namespace ortune::cli {

struct Point {
  double x = 0;
  double y = 0;
  std::string label;
};

struct Series {
  std::string name;
  std::vector<Point> points;
};

struct Chart {
  std::string title;
  std::string x_title;
  std::string y_title;
  std::vector<Series> series;
  bool joined = true;  ///< Lines, or only dots.
  bool log_x = false;
  std::optional<Point> limit;  ///< A line across the chart at its `x`.
};

struct Bar {
  std::string label;
  double share = 0;
  std::string value;
};

class Page {
 public:
  Page(std::string_view title, std::string_view subtitle);

  /// Left out if it has no points.
  void add(const Chart& chart);
  void add(std::string_view title, const std::vector<Bar>& bars);
  /// The first row holds the headings.
  void add(std::string_view title, const Rows& table);
  void add_notes(const Words& notes);

  [[nodiscard]] std::string html() const { return html_ + "</main></body></html>\n"; }

 private:
  std::string html_;
};

std::string escape_html(std::string_view text);
std::string svg_of(const Chart& chart);

}  // namespace ortune::cli
