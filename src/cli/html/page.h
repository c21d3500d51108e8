#pragma once

// A page of tables and charts that needs no script and no other file. All text is escaped here.

#include <string>
#include <string_view>
#include <vector>

#include "cli/html/chart.h"
#include "cli/text.h"

namespace ortune::cli {

struct Bar {
  std::string label;
  double share = 0;
  std::string value;
};

class Page {
 public:
  Page(std::string_view title, std::string_view subtitle);

  void add_headline(std::string_view text);
  /// Pairs of a name and a text. Those without a text are left out, and so is an empty section.
  void add_facts(std::string_view title, const Rows& facts);
  void add_list(std::string_view title, const Words& items);
  // A chart is left out unless it has two values of x.
  void add(const Chart& chart);
  void add(const DotChart& chart);
  void add(std::string_view title, const std::vector<Bar>& bars);
  /// The first row holds the headings.
  void add(std::string_view title, const Rows& table);
  void add_notes(const Words& notes);

  [[nodiscard]] std::string html() const { return html_ + "</main></body></html>\n"; }

 private:
  /// Left out if `body` is empty.
  void add_section(std::string_view title, std::string_view body, bool wide = false);

  std::string html_;
};

std::string escape_html(std::string_view text);

}  // namespace ortune::cli
