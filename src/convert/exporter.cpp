#include "convert/exporter.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/clock.h"
#include "base/files.h"
#include "base/platform/process.h"
#include "base/strings.h"
#include "ortune/error.h"

namespace ortune {
namespace {

struct SourceFile {
  std::string_view name;
  std::string_view text;
};

constexpr auto kSourceFiles = std::to_array<SourceFile>({
#include "convert_python.inc"
});

ErrorCode code_named(const std::string& name) {
  for (const ErrorCode code :
       {ErrorCode::invalid_argument, ErrorCode::invalid_model, ErrorCode::network, ErrorCode::io}) {
    if (to_string(code) == name) return code;
  }
  return ErrorCode::unsupported;
}

}  // namespace

std::string_view Exporter::pins() {
  return std::ranges::find(kSourceFiles, "requirements.txt", &SourceFile::name)->text;
}

Exporter::Exporter(const Context& context, fs::path folder, std::string model,
                   const ConvertOptions& options)
    : context_(context), folder_(std::move(folder)), model_(std::move(model)) {
  for (const SourceFile& file : kSourceFiles) {
    const fs::path path = folder_ / "code" / file.name;
    make_folder(path.parent_path());
    write_file(path, file.text);
  }
  write_file(folder_ / "request.json",
             dump_json({{"task", options.task},
                        {"trust_remote_code", options.trust_remote_code},
                        {"offline", context.options().offline || context.options().hub.offline}}));
}

Json Exporter::run(const std::string& python, const std::string& action,
                   const fs::path& packages) const {
  const fs::path answer_file = folder_ / "answer.json";
  discard(answer_file);
  // A script, unlike `-c` or `-m`, keeps the current folder off the module path. `-E` keeps
  // PYTHONPATH from putting it back.
  platform::Command command{
      .arguments = {python, "-E", (folder_ / "code/run.py").string(), action, packages.string()},
      .own_group = true};
  if (action == "export" && !packages.empty()) {
    command.arguments.insert(command.arguments.begin() + 1, "-S");
  }
  platform::Process process(command);

  Progress progress{.label = action, .unit = Progress::Unit::milliseconds};
  const Stopwatch watch;
  std::string_view nothing;
  std::string ignored;
  while (process.exchange(nothing, ignored, 0.1)) {
    context_.throw_if_cancelled();
    progress.done = static_cast<std::uint64_t>(watch.seconds() * 1000);
    if (progress.done >= 1000) context_.report(progress);
  }
  const platform::Exit& exit = process.wait();
  progress.finished = true;
  context_.report(progress);
  const std::vector<std::string> lines = split(trim(process.output()), '\n');
  for (const std::string& line : lines) {
    if (!line.empty()) context_.log(LogLevel::debug, line);
  }

  const std::string message = fmt::format("cannot convert `{}`", model_);
  if (!exit.success || !is_file(answer_file)) {
    const std::string last = lines.empty() ? "" : lines.back();
    throw Error(ErrorCode::crashed, message,
                fmt::format("`{}` failed: {}", python, last.empty() ? exit.description : last),
                "if it was killed, the machine may be short of memory; `--verbose` shows more");
  }
  Json answer = parse_json(read_file(answer_file));
  if (const Json& error = member(answer, "error"); !error.is_null()) {
    throw Error(code_named(error.at("code")), message, error.at("cause"), error.at("hint"));
  }
  return answer;
}

}  // namespace ortune
