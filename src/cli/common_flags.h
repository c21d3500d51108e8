#pragma once

// The flags that several commands have.

#include "cli/commands.h"
#include "cli/option_flags.h"

namespace ortune::cli {

inline constexpr const char* kLoading = "Loading";
inline constexpr const char* kTexts = "Texts";
inline constexpr const char* kModelHelp = "An .onnx file, a folder, or hf:owner/name[@revision]";

/// With `--json`, `--quiet`, `--verbose` and `--offline`.
Flags add_command(const Flags& parent, Arguments& args, const Command& command);
/// The same with MODEL, `--file` and `--module`.
Flags add_model_command(const Flags& parent, Arguments& args, const Command& command);
void add_file_flags(const Flags& command, Arguments& args);

/// The runtime, providers, plan, configuration and shapes.
void add_plan_flags(const Flags& command, Arguments& args);
/// Which saved plan to use, or which rewrites instead.
void add_recipe_flags(const Flags& command, Arguments& args);
/// All of SessionOptions.
void add_session_flags(const Flags& command, Arguments& args);

/// The options of the tasks that this command runs, and how their inputs are read.
void add_task_flags(const Flags& command, Arguments& args, std::string_view name);
/// `--task`, and the same for every task.
void add_any_task_flags(const Flags& command, Arguments& args);

void add_reader_flags(const Flags& command, Arguments& args);
/// FILE and `--text`.
void add_text_inputs(
    const Flags& command, Arguments& args,
    const std::string& help = "One text a line, JSON Lines or CSV; - is standard input");
/// `--chunk` and `--overlap`.
void add_chunk_flags(const Flags& command, Arguments& args);
void add_real_inputs_flag(const Flags& command, Arguments& args);
void add_report_flag(const Flags& command, Arguments& args);

/// A limit of the Gate. `X` sets its option `name`, and `OUTPUT=X` adds to its option `by_output`.
void add_limit_flag(const Flags& command, std::string_view name, std::string_view by_output,
                    const SetOption& set);

/// Warns if `--rewrite` changes the answers.
void warn_of_rewrites(const Invocation& call);

}  // namespace ortune::cli
