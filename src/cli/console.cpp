#include "cli/console.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <system_error>

#include "base/platform/system.h"
#include "base/utf8.h"
#include "cli/documents.h"
#include "cli/platform/terminal.h"
#include "cli/stage_line.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

constexpr std::string_view kRed = "1;31";
constexpr std::string_view kYellow = "1;33";
constexpr std::string_view kCyan = "1;36";

void say(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stderr); }

std::string amount(std::uint64_t value, Progress::Unit unit) {
  if (unit == Progress::Unit::bytes) return format_bytes(value);
  return unit == Progress::Unit::items ? format_count(value) : fmt::format("{} s", value / 1000);
}

std::string bar_line(const Progress& progress) {
  constexpr std::uint64_t kWidth = 20;
  if (!progress.phase.empty()) {
    return stage_line(progress, static_cast<std::size_t>(terminal_columns() - 1));
  }
  std::string tail = " " + amount(progress.done, progress.unit);
  if (progress.total > 0) {
    const std::uint64_t filled = std::min(progress.done, progress.total) * kWidth / progress.total;
    tail =
        fmt::format(" [{}{}]{} / {}", std::string(filled, '='), std::string(kWidth - filled, ' '),
                    tail, amount(progress.total, progress.unit));
  }
  // A line that wraps cannot be redrawn, so the label is shortened.
  const std::string label = printable(progress.label);
  const auto room = static_cast<std::size_t>(
      std::max<std::ptrdiff_t>(0, terminal_columns() - 1 - std::ssize(tail)));
  std::size_t first = label.size() - std::min(room, label.size());
  while (first < label.size() && continues_character(label[first])) {
    ++first;  // It would start inside a character.
  }
  return label.substr(first) + tail;
}

std::string for_terminal(std::string_view text) {
  std::string safe;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of("\n\t"), text.size());
    safe.append(printable(text.substr(0, end))).append(text.substr(end, 1));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return safe;
}

}  // namespace

Console::Console(Verbosity verbosity)
    : verbosity_(verbosity),
      terminal_(is_terminal(stderr)),
      prints_to_terminal_(is_terminal(stdout)),
      colour_(terminal_ && !platform::get_variable("NO_COLOR") &&
              platform::get_variable("TERM") != "dumb") {}

std::string Console::styled(std::string_view text, std::string_view style) const {
  return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", style, text) : std::string(text);
}

void Console::clear_bar() {
  if (bar_shown_) say("\r\x1b[K");
  bar_shown_ = false;
}

void Console::log(LogLevel level, std::string_view message) {
  if (level == LogLevel::debug && verbosity_ != Verbosity::verbose) return;
  if (level == LogLevel::info && verbosity_ == Verbosity::quiet) return;
  const std::scoped_lock lock(mutex_);
  clear_bar();
  const std::string prefix = level == LogLevel::warning ? styled("warning:", kYellow) + " " : "";
  say(prefix + printable(message) + '\n');
}

void Console::progress(const Progress& progress) {
  constexpr std::uint64_t kWorthALine = 1'000'000;
  if (verbosity_ == Verbosity::quiet) return;
  const std::scoped_lock lock(mutex_);
  const bool is_new = label_ != progress.label;
  label_ = progress.finished ? "" : progress.label;
  if (is_new && progress.unit == Progress::Unit::bytes && progress.total >= kWorthALine) {
    clear_bar();
    say(fmt::format("fetching {} ({})\n", printable(progress.label), format_bytes(progress.total)));
  }
  const bool new_phase = !progress.phase.empty() && progress.phase != phase_;
  const bool changed = is_new || new_phase || progress.current != current_;
  // A download in the middle of a phase has none, and does not end it.
  if (!progress.phase.empty()) phase_ = progress.phase;
  if (progress.finished && progress.unit != Progress::Unit::bytes) phase_.clear();
  current_ = progress.current;
  if (new_phase && !terminal_ && !progress.finished) say(stage_notice(progress) + '\n');
  const auto now = std::chrono::steady_clock::now();
  if (progress.finished) {
    clear_bar();
  } else if (terminal_ && (changed || now - drawn_at_ > std::chrono::milliseconds(100))) {
    say("\r" + bar_line(progress) + "\x1b[K");
    bar_shown_ = true;
    drawn_at_ = now;
  }
}

void Console::report(const Error& error, bool json) {
  if (json && !spare_output_) {
    try {
      print_json({{"error", document(error)}});
      return;
    } catch (const Error&) {
      if (!spare_errors_) say("The error could not be written as JSON.\n");
    }
  }
  std::string text = fmt::format("{} {}\n", styled("error:", kRed), error.message());
  if (!error.cause().empty()) text += fmt::format("  cause: {}\n", error.cause());
  if (!error.hint().empty()) text += fmt::format("\n{} {}\n", styled("hint:", kCyan), error.hint());
  if (spare_errors_) {
    if (!spare_output_) print(text);
    return;
  }
  const std::scoped_lock lock(mutex_);
  clear_bar();
  say(text);
}

void Console::print(std::string_view text) {
  const std::string shown = prints_to_terminal_ ? for_terminal(text) : "";
  if (prints_to_terminal_) text = shown;
  const std::scoped_lock lock(mutex_);
  clear_bar();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error(ErrorCode::io, "cannot write to standard output",
                std::generic_category().message(errno), "check where it is redirected to");
  }
}

void Console::print_line(const Json& entry) {
  // Escaping all but ASCII keeps a terminal from obeying a document, a label or a file's name.
  print(entry.dump(-1, ' ', prints_to_terminal_, Json::error_handler_t::replace) + '\n');
}

void Console::print_json(const Json& members) {
  // A document may hold a whole output, so it is not copied to put a member in front.
  std::string text =
      members.dump(prints_to_terminal_ ? 2 : -1, ' ', false, Json::error_handler_t::replace);
  text.insert(1, fmt::format("{}{}", prints_to_terminal_ ? "\n  \"schema\": 1" : "\"schema\":1",
                             members.empty() ? "" : ","));
  print(text += '\n');
}

}  // namespace ortune::cli
