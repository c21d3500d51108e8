#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/clock.h"
#include "base/strings.h"
#include "base/utf8.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/file_batch.h"
#include "cli/loading.h"
#include "cli/outputs.h"
#include "cli/platform/terminal.h"
#include "cli/text.h"
#include "tasks/transcribe/options.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;

std::string extension_for(TranscriptFormat format) {
  return fmt::format(".{}", format == TranscriptFormat::text ? "txt" : to_string(format));
}

std::optional<TranscriptFormat> format_named_by(const fs::path& path) {
  const std::string extension = ascii_lower(path.extension().string());
  for (const TranscriptFormat each : {TranscriptFormat::text, TranscriptFormat::json,
                                      TranscriptFormat::srt, TranscriptFormat::vtt}) {
    if (extension == extension_for(each)) return each;
  }
  return std::nullopt;
}

/// A file that was found in a folder keeps its path below that folder.
fs::path relative_name(const std::string& file, const Words& given) {
  if (file == "-") return "stdin";
  for (const std::string& folder : given) {
    const fs::path below = fs::path(file).lexically_relative(folder);
    if (file != folder && !below.empty() && *below.begin() != ".." && below != ".") return below;
  }
  return fs::path(file).filename();
}

std::vector<fs::path> paths_in_folder(const Arguments& args, const Words& files,
                                      TranscriptFormat format) {
  std::vector<fs::path> paths;
  std::map<fs::path, std::string> sources;
  for (const std::string& file : files) {
    paths.push_back(args.output /
                    relative_name(file, args.inputs).replace_extension(extension_for(format)));
    if (const auto [other, added] = sources.emplace(paths.back(), file); !added) {
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("two transcripts would be `{}`", paths.back().string()),
                  fmt::format("`{}` and `{}` have the same name", other->second, file),
                  "rename one, or transcribe them into different folders");
    }
  }
  check_outputs(args, paths);
  fs::create_directories(args.output);
  return paths;
}

/// Where each file's transcript goes, and in which format.
struct TranscriptOutput {
  /// Throws if the flags contradict each other, or the transcripts could not all be written.
  TranscriptOutput(const Arguments& args, const Words& files,
                   std::optional<TranscriptFormat> asked);

  TranscriptFormat format = TranscriptFormat::text;
  /// One for each file, where `-` is standard output. Empty if they are all listed there instead.
  std::vector<fs::path> paths;
};

TranscriptOutput::TranscriptOutput(const Arguments& args, const Words& files,
                                   std::optional<TranscriptFormat> asked) {
  const bool single = files.size() == 1 && (args.inputs.empty() || args.inputs[0] == files[0]);
  const std::string& output = args.output;
  const auto named = format_named_by(output);
  std::error_code ignored;
  format = asked.value_or(named.value_or(TranscriptFormat::text));
  if (!args.has_output_file()) {
    const bool subtitles = format == TranscriptFormat::srt || format == TranscriptFormat::vtt;
    if (subtitles && (args.json || files.size() > 1)) {
      throw Error(ErrorCode::invalid_argument, "these subtitles need files of their own",
                  "standard output takes those of one clip, and not together with `--json`",
                  "pass `-o` with a folder");
    }
    if ((single || subtitles) && !args.json) paths = {"-"};
  } else if (fs::is_directory(output, ignored) || output.ends_with('/') || (!single && !named)) {
    paths = paths_in_folder(args, files, format);
  } else if (files.size() == 1) {
    paths = {output};
    check_outputs(args, paths);
  } else {
    throw Error(ErrorCode::invalid_argument, fmt::format("cannot write `{}`", output),
                fmt::format("it is one file, and there are {} transcripts", files.size()),
                "pass `-o` with a folder, or redirect standard output");
  }
}

FolderContent audio_files(const Invocation& call) {
  const Arguments& args = call.args;
  if (std::ranges::count(args.inputs, "-") > 1) {
    throw Error(ErrorCode::invalid_argument, "`-` is given twice",
                "standard input can be read only once", "leave one out");
  }
  if ((args.inputs.empty() || std::ranges::count(args.inputs, "-") > 0) && is_terminal(stdin)) {
    throw Error(ErrorCode::invalid_argument, "there is no audio", "standard input is a terminal",
                "pass a file or a folder, or pipe audio in");
  }
  if (args.inputs.empty()) return {.wanted = {"-"}};
  return expand_folders(call, is_audio_file, "recordings or videos");
}

/// Takes each file's result to where it belongs.
class Results {
 public:
  Results(const Invocation& call, const Words& files, const TranscriptOutput& output)
      : failures(call), call_(call), files_(files), output_(output) {}

  [[nodiscard]] TranscriptWriter open(std::size_t index) const {
    const fs::path& path = output_.paths[index];
    if (path.has_parent_path()) fs::create_directories(path.parent_path());
    return {path, output_.format};
  }

  void add(const ClipResult& result) {
    const std::string& file = files_[result.index];
    call_.context.throw_if_cancelled();
    if (result.error) {
      entries.push_back(failures.add(file, *result.error));
      return;
    }
    count(file, result.transcript);
    if (!output_.paths.empty()) open(result.index).finish(result.transcript);
    if (call_.args.json) {
      entries.push_back(entry_of(result));
    } else if (output_.paths.empty() && output_.format == TranscriptFormat::json) {
      call_.console.print_line(entry_of(result));
    } else if (output_.paths.empty()) {
      call_.console.print(fmt::format("{}\t{}\n", printable(file), result.transcript.text));
    }
  }

  void count(const std::string& file, const Transcript& transcript) {
    audio_seconds += transcript.seconds;
    if (transcript.loops > 0) {
      call_.console.log(LogLevel::warning,
                        fmt::format("the model repeated itself or ran out of room in `{}`, and was "
                                    "cut off; words may be missing",
                                    file));
    }
    if (transcript.tokens == 0) {
      call_.console.log(LogLevel::info, fmt::format("no speech was heard in `{}`", file));
    }
  }

  Failures failures;
  Json entries = Json::array();
  double audio_seconds = 0;

 private:
  [[nodiscard]] Json entry_of(const ClipResult& result) const {
    const auto& paths = output_.paths;
    Json entry{{"file", files_[result.index]},
               {"output", paths.empty() ? Json() : Json(paths[result.index].string())}};
    entry.update(document(result.transcript));
    return entry;
  }

  const Invocation& call_;
  const Words& files_;
  const TranscriptOutput& output_;
};

/// Shows drafts on standard error. On a terminal, each takes the place of the last.
class Draft {
 public:
  /// An empty text takes it away.
  void show(std::string_view text) {
    if (!is_terminal(stderr)) {
      if (!text.empty()) fmt::print(stderr, "partial: {}\n", printable(text));
    } else if (std::exchange(shown_, !text.empty()) || shown_) {
      // A line that wraps cannot be erased, and a character may be two columns wide.
      const std::u32string all = decode_utf8(printable(text));
      const bool is_wide = std::ranges::any_of(all, [](char32_t c) { return c >= 0x1100; });
      const std::size_t room = std::max(2, terminal_columns() - 1) / (is_wide ? 2 : 1);
      fmt::print(stderr, "\r\x1b[K{}",
                 encode_utf8(all.substr(all.size() - std::min(room, all.size()))));
    }
  }

 private:
  bool shown_ = false;
};

/// Each segment is written as soon as it is known.
void stream_one(const Invocation& call, const Transcriber& transcriber, const std::string& file,
                Results& results) {
  TranscriptWriter writer = results.open(0);
  Draft draft;
  const Transcript summary = transcriber.stream(
      AudioReader(call.context, file, call.args.raw_audio), [&](const Segment& segment) {
        draft.show(segment.partial ? trim(segment.text) : "");
        writer.append(segment);
      });
  // Ctrl-C also ends the program that feeds a pipe, which looks like the end of the input.
  call.context.throw_if_cancelled();
  writer.finish(summary);
  results.count(file, summary);
}

void transcribe_many(const Invocation& call, const Transcriber& transcriber, const Words& files,
                     bool show_progress, Results& results) {
  transcriber.transcribe_all(
      files.size(),
      [&](std::size_t index) {
        return AudioReader(call.context, files[index], call.args.raw_audio);
      },
      [&](const ClipResult& result) {
        results.add(result);
        if (!show_progress) return;
        call.context.report({.label = "transcribing",
                             .done = result.index + 1,
                             .total = files.size(),
                             .finished = result.index + 1 == files.size()});
      });
}

Json modules_document(const Transcriber& transcriber) {
  const SpeechModules& modules = transcriber.modules();
  const auto& second = modules.decoder_with_past;
  Json names{{"encoder", modules.encoder.module()},
             {"decoder", modules.kind == SpeechKind::ctc ? Json() : Json(modules.decoder.module())},
             {"decoder_with_past", second ? Json(second->module()) : Json()}};
  if (modules.joiner) names["joiner"] = modules.joiner->module();
  return names;
}

Outcome transcribe_command(const Invocation& call, const std::optional<TranscriptFormat>& format) {
  const Arguments& args = call.args;
  const auto [files, left_out] = audio_files(call);
  const TranscriptOutput output(args, files, format);
  const Model model = open_model(call);
  auto options = task_values(call, model).as<TranscribeOptions>();
  const SpeechModules modules = SpeechModules::open(call.context, model, options.decoder);
  const SessionOptions session = session_options(call, modules.encoder);
  const auto settle = [&](std::optional<SessionOptions>& own, const Model& module) {
    own = module_options(call, module, session, own.value_or(SessionOptions()).providers);
  };
  settle(options.decoder_session, modules.decoder_with_past.value_or(modules.decoder));
  if (modules.joiner) settle(options.joiner_session, *modules.joiner);
  if (output.format == TranscriptFormat::srt || output.format == TranscriptFormat::vtt) {
    options.timestamps = true;
    options.words |= modules.times_words();
  } else if (options.words && output.format == TranscriptFormat::text && !args.json) {
    throw Error(ErrorCode::invalid_argument, "plain text has no place for the times of words",
                "`--words` adds them to JSON", "pass `--format json`");
  }
  const auto count = static_cast<int>(files.size());
  options.clips = std::min(options.clips.value_or(count), count);
  const Transcriber transcriber(call.context, model, options, session);

  Results results(call, files, output);
  const Stopwatch watch;
  if (output.paths.size() == 1 && !args.json) {
    stream_one(call, transcriber, files[0], results);
  } else {
    transcribe_many(call, transcriber, files,
                    files.size() > 1 && (args.json || !output.paths.empty()), results);
  }
  const double seconds = watch.seconds();
  const std::size_t done = files.size() - results.failures.count();
  call.console.log(LogLevel::info, fmt::format("transcribed {} s of audio from {} in {} s",
                                               format_number(results.audio_seconds),
                                               format_count(done, "file"), format_number(seconds)));
  if (args.json) {
    Json result = document_about(model,
                                 {{"modules", modules_document(transcriber)},
                                  {"files", files.size()},
                                  {"failed", results.failures.count()},
                                  {"audio_seconds", results.audio_seconds},
                                  {"seconds", seconds},
                                  {"fingerprint", transcriber.fingerprint()}},
                                 document(transcriber.configuration()));
    result["decoder_providers"] = transcriber.decoder_providers();
    result["left_out"] = left_out;
    result["results"] = std::move(results.entries);
    call.console.print_json(result);
  }
  return results.failures.outcome();
}

}  // namespace

void add_transcribe(const Flags& program, Arguments& args) {
  const WithFlags format(transcribe_command);
  const Flags command = add_model_command(
      program, args, {"transcribe", "Turn speech into text", format, OutputPlace::any});
  command.positional("AUDIO", args.inputs, false,
                     "Recordings or videos, or folders of them; - is standard input");
  command.value("-o,--output", "PATH", args.output,
                "A file, or a folder for one file each (default: stdout)");
  command.choice("--format", {"text", "json", "srt", "vtt"}, *format,
                 "Default: by the output's extension, else text");
  add_session_flags(command, args);
  add_task_flags(command, args, "transcribe");
}

}  // namespace ortune::cli
