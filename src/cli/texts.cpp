#include "cli/texts.h"

#include <fmt/format.h>

#include <filesystem>

#include "cli/documents.h"
#include "cli/platform/terminal.h"
#include "cli/text.h"

namespace ortune::cli {

Texts::Texts(const Invocation& call) : call_(call), files_(call.args.inputs) {
  if (files_.empty() && call.args.texts.empty()) {
    if (is_terminal(stdin)) {
      throw Error(ErrorCode::invalid_argument, "there are no texts",
                  "no file or text was given, and standard input is a terminal",
                  "pass a file with one text a line, `--text`, or `-` to type them");
    }
    files_ = {"-"};
  }
  // A mistake in the last name should not show up only after all the others are done. Pipes are
  // left alone, since opening one twice would lose its content.
  for (const std::string& file : files_) {
    std::error_code ignored;
    if (file != "-" && !std::filesystem::is_other(file, ignored)) open(file);
  }
  reader_.reset();
}

std::optional<std::string> Texts::next() {
  if (next_text_ < call_.args.texts.size()) return call_.args.texts[next_text_++];
  while (true) {
    if (auto text = reader_ ? reader_->next() : std::nullopt) return text;
    if (next_file_ == files_.size()) return std::nullopt;
    open(files_[next_file_++]);
  }
}

Model open_text_model(const Invocation& call) {
  ModelOptions options = call.args.model_options;
  options.brief = call.args.inputs.empty() && !call.args.texts.empty();
  return Model::open(call.context, call.args.model, options);
}

Json report_texts(const Invocation& call, std::string_view done, const EmbedStats& stats,
                  std::size_t max_tokens, double seconds, std::string_view details) {
  const std::string texts = format_count(stats.texts, "text");
  if (stats.truncated > 0) {
    call.console.log(LogLevel::warning,
                     fmt::format("{} of {} {} truncated to {} tokens (`--max-tokens`)",
                                 format_count(stats.truncated), texts,
                                 stats.truncated == 1 ? "was" : "were", max_tokens));
  }
  call.console.log(LogLevel::info, fmt::format("{} {} {}{}", done, texts,
                                               format_speed(stats.texts, seconds), details));
  return {{"texts", stats.texts},
          {"tokens", stats.tokens},
          {"truncated", stats.truncated},
          {"max_tokens", max_tokens},
          {"seconds", seconds}};
}

}  // namespace ortune::cli
