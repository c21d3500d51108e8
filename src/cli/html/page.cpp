#include "cli/html/page.h"

#include <fmt/format.h>

#include <algorithm>

namespace ortune::cli {
namespace {

constexpr std::string_view kStyle = R"(
:root { color-scheme: light dark; --ink: #1c2330; --soft: #5d6878; --line: #dde2ea; --card: #fff; --page: #f4f6f9 }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e6eaf0; --soft: #9aa5b5; --line: #333b48; --card: #1c222b; --page: #12161c }
}
body { margin: 0 auto; padding: 24px; max-width: 1180px; background: var(--page); color: var(--ink);
       font: 14px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 22px } h2 { margin: 0 0 10px; font-size: 15px }
header p { margin: 4px 0 18px; color: var(--soft) }
main { display: grid; gap: 16px; grid-template-columns: repeat(auto-fit, minmax(min(440px, 100%), 1fr)) }
section { padding: 16px; background: var(--card); border: 1px solid var(--line); border-radius: 8px; overflow-x: auto }
.wide { grid-column: 1 / -1 }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th { color: var(--soft); font-weight: 500 }
th, td { padding: 4px 12px 4px 0; text-align: left; border-bottom: 1px solid var(--line) }
.bars td { border: 0 } .bars td:nth-child(2) { width: 50% } .bars td + td { white-space: nowrap }
.bar { height: 12px; border-radius: 2px; background: #2f6fde }
svg { width: 100% } svg text { fill: var(--soft); font-size: 11px } .grid { stroke: var(--line) }
.key { display: inline-block; margin-right: 14px; color: var(--soft) }
)";

}  // namespace

std::string escape_html(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    const bool special = std::string_view("&<>\"'").find(c) != std::string_view::npos;
    safe += special ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return safe;
}

Page::Page(std::string_view title, std::string_view subtitle)
    : html_(fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{2}</style></head>
<body><header><h1>{0}</h1><p>{1}</p></header><main>
)",
                        escape_html(title), escape_html(subtitle), kStyle)) {}

void Page::add(const Chart& chart) {
  if (std::ranges::all_of(chart.series, [](const Series& each) { return each.points.empty(); })) {
    return;
  }
  html_ +=
      fmt::format("<section><h2>{}</h2>{}</section>\n", escape_html(chart.title), svg_of(chart));
}

void Page::add(std::string_view title, const std::vector<Bar>& bars) {
  html_ += fmt::format(R"(<section><h2>{}</h2><table class="bars">)", escape_html(title));
  for (const auto& [label, share, value] : bars) {
    html_ += fmt::format(
        R"(<tr><td>{}</td><td><div class="bar" style="width:{:.1f}%"></div></td><td>{}</td></tr>)",
        escape_html(label), 100 * share, escape_html(value));
  }
  html_ += "</table></section>\n";
}

void Page::add(std::string_view title, const Rows& table) {
  html_ += fmt::format(R"(<section class="wide"><h2>{}</h2><table>)", escape_html(title));
  for (const auto& row : table) {
    html_ += "<tr>";
    for (const std::string& cell : row) {
      html_ += fmt::format("<{0}>{1}</{0}>", &row == table.data() ? "th" : "td", escape_html(cell));
    }
    html_ += "</tr>\n";
  }
  html_ += "</table></section>\n";
}

void Page::add_notes(const Words& notes) {
  if (notes.empty()) return;
  html_ += R"(<section class="wide"><h2>Notes</h2>)";
  for (const std::string& note : notes) html_ += fmt::format("<p>{}</p>", escape_html(note));
  html_ += "</section>\n";
}

}  // namespace ortune::cli
