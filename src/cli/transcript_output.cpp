#include "cli/transcript_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/strings.h"
#include "cli/outputs.h"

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
fs::path relative_name(const std::string& file, const std::vector<std::string>& given) {
  if (file == "-") return "stdin";
  for (const std::string& folder : given) {
    const fs::path below = fs::path(file).lexically_relative(folder);
    if (file != folder && !below.empty() && *below.begin() != ".." && below != ".") return below;
  }
  return fs::path(file).filename();
}

std::vector<fs::path> paths_in_folder(const Arguments& args, const std::vector<std::string>& files,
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

}  // namespace

TranscriptOutput::TranscriptOutput(const Arguments& args, const std::vector<std::string>& files,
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

}  // namespace ortune::cli
