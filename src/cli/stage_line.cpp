#include "cli/stage_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "cli/wrap.h"

namespace ortune::cli {
namespace {

/// `12 s`, or `12/60 s` once the length is known.
std::string stage_clock(const Progress& progress) {
  const bool timed = progress.unit == Progress::Unit::milliseconds;
  const std::uint64_t step = timed ? 1000 : 1;
  std::string text = std::to_string(progress.done / step);
  if (progress.total > 0) text += fmt::format("/{}", (progress.total + (step / 2)) / step);
  return timed ? text + " s" : text;
}

}  // namespace

std::string stage_line(const Progress& progress, std::size_t columns) {
  constexpr std::size_t kLeastBest = 16;  // Enough for ` | best 1.31x...`.
  const std::string head = fmt::format("{} | {}", stage_clock(progress), printable(progress.phase));
  const std::string current = progress.current.empty() ? "" : ": " + printable(progress.current);
  const std::string best = progress.best.empty() ? "" : " | best " + printable(progress.best);
  const std::size_t room = columns - std::min(columns, display_width(head));
  const std::size_t spare = room - std::min(room, display_width(current));
  const std::string tail =
      shortened_to(std::min(room, std::max({spare, room / 2, kLeastBest})), best);
  return shortened_to(columns - display_width(tail), head + current) + tail;
}

std::string stage_notice(const Progress& progress) {
  return printable(fmt::format("{}: {} ({}){}", progress.label, progress.phase,
                               stage_clock(progress),
                               progress.best.empty() ? "" : "; best so far " + progress.best));
}

}  // namespace ortune::cli
