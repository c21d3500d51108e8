#include "cli/texts.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/files.h"
#include "cli/documents.h"
#include "cli/files.h"
#include "cli/platform/file_identity.h"
#include "cli/platform/terminal.h"
#include "cli/text.h"

namespace ortune::cli {

namespace {

FolderReader::Filter without_outputs(const Words& outputs) {
  std::set<decltype(FileIdentity::key)> keys;
  const auto add = [&](const std::optional<FileIdentity>& identity) {
    if (identity) keys.insert(identity->key);
  };
  for (const std::string& path : outputs) add(identify(path));
  add(identify(stdout));
  add(identify(stderr));
  return [keys](const fs::path& file) {
    const bool is_earlier_output = !has_arrays(file) && holds_vectors(file);
    return !is_earlier_output && !keys.contains(identify(file).value_or(FileIdentity()).key);
  };
}

/// Such as `3 binary, 1 blank`; empty if nothing is left out.
std::string describe_left_out(const FolderCounts& counts) {
  Words parts;
  for (const auto& [count, how] : {std::pair(counts.binary, "binary"),
                                   {counts.ignored, "ignored by git"},
                                   {counts.hidden, "hidden or linked"},
                                   {counts.blank, "blank"},
                                   {counts.failed, "not readable as text"}}) {
    if (count > 0) parts.push_back(fmt::format("{} {}", format_count(count), how));
  }
  return join(parts);
}

}  // namespace

Texts::Texts(const Invocation& call, std::optional<WholeFiles> whole)
    : call_(call), whole_(std::move(whole)), files_(call.args.inputs) {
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
    if (file == "-" && whole_ && whole_->named_too) {
      throw Error(ErrorCode::invalid_argument, "`--whole` is for files",
                  "standard input has no name", "pass files");
    }
    if (file != "-" && !fs::is_other(file, ignored)) open(file);
  }
  reader_.reset();
  folder_.reset();
}

std::optional<std::string> Texts::open(const std::string& file) {
  reader_.reset();
  if (whole_ && is_folder(file)) {
    folder_.emplace(call_.context, file, without_outputs(whole_->outputs));
  } else if (whole_ && whole_->named_too) {
    if (auto text = read_source(file)) return text;
    throw Error(ErrorCode::invalid_input, fmt::format("cannot read `{}` as one text", file),
                "it is binary", "leave it out");
  } else {
    reader_.emplace(call_.context, file, call_.args.reader);
  }
  return std::nullopt;
}

void Texts::close_folder(const std::string& name) {
  const FolderCounts own = folder_ ? folder_->counts() : FolderCounts();
  folder_.reset();
  if (own.read == 0) {
    const std::string left_out = describe_left_out(own);
    throw Error(ErrorCode::not_found, fmt::format("there is nothing to read in `{}`", name),
                left_out.empty() ? "the folder has no files" : "all of it is left out: " + left_out,
                own.ignored + own.hidden > 0 ? "`--whole FILE...` takes such files by name"
                                             : "check the path");
  }
  FolderCounts& all = counts_ ? *counts_ : counts_.emplace();
  all = {all.read + own.read,     all.ignored + own.ignored, all.hidden + own.hidden,
         all.binary + own.binary, all.blank + own.blank,     all.failed + own.failed};
}

std::optional<std::string> Texts::next() {
  whole_file_.clear();
  if (next_text_ < call_.args.texts.size()) return call_.args.texts[next_text_++];
  while (true) {
    if (auto text = reader_ ? reader_->next() : std::nullopt) return text;
    if (auto file = folder_ ? folder_->next() : std::nullopt) {
      whole_file_ = std::move(file->path);
      return std::move(file->text);
    }
    if (folder_) close_folder(files_[next_file_ - 1]);
    if (next_file_ == files_.size()) return std::nullopt;
    if (auto text = open(files_[next_file_++])) {
      whole_file_ = files_[next_file_ - 1];
      return text;
    }
  }
}

bool Texts::has_whole_files() const {
  return whole_ && (whole_->named_too || std::ranges::any_of(files_, is_folder));
}

Json Texts::report_folders() const {
  if (!counts_) return Json::object();
  const auto& [read, ignored, hidden, binary, blank, failed] = *counts_;
  const std::string left_out = describe_left_out(*counts_);
  call_.console.log(failed > 0 ? LogLevel::warning : LogLevel::info,
                    fmt::format("read {}{}{}", format_count(read, "file"),
                                left_out.empty() ? "" : "; left out ", left_out));
  return {{"files", read},
          {"left_out",
           {{"binary", binary},
            {"ignored", ignored},
            {"hidden", hidden},
            {"blank", blank},
            {"failed", failed}}}};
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
