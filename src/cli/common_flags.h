#pragma once

// The flags that several commands have.

#include "cli/arguments.h"
#include "cli/parser.h"

namespace ortune::cli {

inline constexpr const char* kLoading = "Loading";
inline constexpr const char* kTexts = "Texts";
inline constexpr const char* kModelHelp = "An .onnx file, a folder, or hf:owner/name[@revision]";

/// With `--json`, `--quiet`, `--verbose` and `--offline`.
Flags add_command(const Flags& parent, Arguments& args, const std::string& name, Command run,
                  const std::string& help);

void add_file_flag(const Flags& command, Arguments& args);
/// `--runtime` and `--provider`.
void add_target_flags(const Flags& command, Arguments& args);
/// Those, the plan, and the shapes.
void add_plan_flags(const Flags& command, Arguments& args);
/// Those, and the settings. To `bench`, `--batch` means something else.
void add_session_flags(const Flags& command, Arguments& args, bool with_batch = true);
/// How texts are read.
void add_reader_flags(const Flags& command, Arguments& args);
/// Those, and how they are cut and batched.
void add_text_flags(const Flags& command, Arguments& args);
void add_vector_flags(const Flags& command, Arguments& args);
void add_real_inputs_flag(const Flags& command, Arguments& args);
void add_error_limit_flag(const Flags& command, Gate& gate);

void add_serve_flags(const Flags& command, Arguments& args);
void add_bundle(const Flags& program, Arguments& args);

void add_model_commands(const Flags& program, Arguments& args);
void add_machine_commands(const Flags& program, Arguments& args);

}  // namespace ortune::cli
