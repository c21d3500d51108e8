#include "convert/convert.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

Json converted_document(const Converted& converted) {
  const auto check_document = [](const ExportCheck& check) {
    return Json{{"inputs", check.inputs}, {"relative_error", check.relative_error}};
  };
  return {{"source", converted.source},
          {"commit", or_null(converted.commit)},
          {"output", converted.folder.string()},
          {"files", converted.files},
          {"bytes", converted.bytes},
          {"task", converted.task},
          {"command", converted.command},
          {"python", converted.python},
          {"pinned", converted.pinned},
          {"packages", converted.packages},
          {"checks", list_of(converted.checks, check_document)},
          {"warnings", converted.warnings}};
}

std::string converted_text(const Converted& converted, const std::string& output) {
  Rows rows{
      {"folder", fmt::format("{} ({}, {})", output, format_count(converted.files.size(), "file"),
                             format_bytes(converted.bytes))},
      {"task", converted.task}};
  for (const ExportCheck& check : converted.checks) {
    Words shapes;
    for (const auto& [name, shape] : check.inputs) {
      shapes.push_back(fmt::format("{} [{}]", name, fmt::join(shape, ", ")));
    }
    rows.push_back({"checked", fmt::format("{}: within {} of PyTorch", join(shapes),
                                           format_error(check.relative_error))});
  }
  rows.push_back({"next", fmt::format("ortune {} {}", converted.command, shell_quote(output))});
  return format_table(rows, "ll");
}

Outcome convert_command(const Invocation& call, const ConvertOptions& options) {
  const Arguments& args = call.args;
  if (!args.has_output_file()) {
    throw Error(ErrorCode::invalid_argument, "there is nowhere to write the model",
                "`--output` names no folder", "add `-o DIR`");
  }
  const Converted converted = convert_model(call.context, args.model, args.output, options);
  for (const std::string& warning : converted.warnings) {
    call.console.log(LogLevel::warning, warning);
  }
  call.print_result(converted_document(converted), converted_text(converted, args.output));
  return Outcome::done;
}

}  // namespace

void add_convert(const Flags& program, Arguments& args) {
  const WithFlags options(convert_command);
  const Flags command = add_command(
      program, args,
      {"convert", "Export a PyTorch model as a checked ONNX folder", options, OutputPlace::any});
  command.positional("MODEL", args.model, true, "A folder, or [hf:]owner/name[@revision]");
  command.value("-o,--output", "DIR", args.output, "The folder to make");
  command.value("--task", "TASK", options->task,
                "Such as fill-mask or embed (default: by the model's files)");
  command.value("--python", "PROGRAM", options->python,
                "The Python to use (default: the first that has the packages)");
  command.toggle("--trust-remote-code", options->trust_remote_code,
                 "Run the Python code that comes with the model");
}

}  // namespace ortune::cli
