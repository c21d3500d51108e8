#include "cli/html/page.h"

#include <fmt/format.h>

#include "base/strings.h"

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
main { display: flex; flex-wrap: wrap; gap: 16px }
section { flex: 1 1 440px; min-width: 0; box-sizing: border-box; padding: 16px;
          background: var(--card); border: 1px solid var(--line); border-radius: 8px; overflow-x: auto }
.wide { flex-basis: 100% } .headline { font-size: 19px; font-weight: 600 }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 4px 16px; margin: 0 }
dt { color: var(--soft) } dd { margin: 0 } ul { margin: 0; padding-left: 18px }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums }
th { color: var(--soft); font-weight: 500 } .short { white-space: nowrap }
.long { min-width: 16em; max-width: 30em }
th, td { padding: 4px 12px 4px 0; text-align: left; border-bottom: 1px solid var(--line) }
.bars td { border: 0 } .bars td:nth-child(2) { width: 50% } .bars td + td { white-space: nowrap }
.bar { height: 12px; border-radius: 2px; background: var(--soft) }
svg { width: 100%; max-width: 640px } svg text { fill: var(--soft); font-size: 11px } .grid { stroke: var(--line) }
svg .label text { fill: color-mix(in srgb, currentColor 70%, var(--ink));
                  stroke: var(--card); stroke-width: 3px; paint-order: stroke }
.leader { stroke: currentColor; stroke-width: .6 } .limit { stroke: var(--ink); stroke-dasharray: 4 3 }
.key { display: inline-block; margin-right: 14px } .caption { margin: 4px 0; color: var(--soft) }
.key i, .dots i { display: inline-block; width: 10px; height: 10px; margin-right: 5px; border-radius: 50% }
.dots td { padding: 2px 12px 2px 0; border: 0 } .dots tr:nth-child(even) { background: var(--page) }
.dots td:nth-child(2) { position: relative; width: 30%; min-width: 160px }
.dots td + td { white-space: nowrap } .dots td:last-child { width: 1% } .dots { font-size: 13px }
.dots td > * { position: absolute } .dots span { transform: translateX(-50%); color: var(--soft) }
.dots u { top: 0; bottom: 0; border-left: 1px solid var(--line) } .dots .one { border-color: var(--ink) }
.dots s { top: calc(50% - 1px); border-top: 2px solid }
.dots i { top: calc(50% - 5px); margin-left: -5px; background: currentColor }
)";

/// Escaped, with what stands between two backticks set as code.
std::string prose_html(std::string_view text) {
  const Words parts = split(text, '`');
  if (parts.size() % 2 == 0) return escape_html(text);
  std::string html;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const std::string part = escape_html(parts[index]);
    html += index % 2 == 0 ? part : fmt::format("<code>{}</code>", part);
  }
  return html;
}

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

void Page::add_section(std::string_view title, std::string_view body, bool wide) {
  if (body.empty()) return;
  html_ += fmt::format("<section{}><h2>{}</h2>{}</section>\n", wide ? R"( class="wide")" : "",
                       escape_html(title), body);
}

void Page::add_headline(std::string_view text) {
  html_ += fmt::format(R"(<section class="wide headline">{}</section>)", escape_html(text));
}

void Page::add_facts(std::string_view title, const Rows& facts) {
  std::string body;
  for (const Words& fact : facts) {
    if (fact[1].empty()) continue;
    body += fmt::format("<dt>{}</dt><dd>{}</dd>", escape_html(fact[0]), prose_html(fact[1]));
  }
  if (!body.empty()) add_section(title, "<dl>" + body + "</dl>");
}

void Page::add_list(std::string_view title, const Words& items) {
  std::string body;
  for (const std::string& item : items) body += fmt::format("<li>{}</li>", prose_html(item));
  if (!body.empty()) add_section(title, "<ul>" + body + "</ul>");
}

void Page::add(const Chart& chart) { add_section(chart.title, markup_of(chart)); }

void Page::add(const DotChart& chart) { add_section(chart.title, markup_of(chart), true); }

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
  constexpr std::size_t kShortCell = 22;  // A figure and its interval stay on one line.
  html_ += fmt::format(R"(<section class="wide"><h2>{}</h2><table>)", escape_html(title));
  for (const auto& row : table) {
    html_ += "<tr>";
    for (const std::string& cell : row) {
      html_ += fmt::format(R"(<{0} class="{1}">{2}</{0}>)", &row == table.data() ? "th" : "td",
                           cell.size() <= kShortCell ? "short" : "long", escape_html(cell));
    }
    html_ += "</tr>\n";
  }
  html_ += "</table></section>\n";
}

void Page::add_notes(const Words& notes) {
  if (notes.empty()) return;
  html_ += R"(<section class="wide"><h2>Notes</h2>)";
  for (const std::string& note : notes) html_ += fmt::format("<p>{}</p>", prose_html(note));
  html_ += "</section>\n";
}

}  // namespace ortune::cli
