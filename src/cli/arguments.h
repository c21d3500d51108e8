#pragma once

#include <functional>
#include <optional>
#include <string>

#include "cli/console.h"
#include "cli/parser.h"
#include "ortune/audio_reader.h"
#include "ortune/chunks.h"
#include "ortune/io.h"
#include "ortune/model.h"
#include "schema/options.h"

namespace ortune::cli {

struct Invocation;

enum class Outcome {
  done,
  failed,  ///< The command has said why.
  check_failed,
};

/// What `-o` may name.
enum class OutputPlace {
  file,
  file_or_folder,
  any,  ///< The command checks it, and makes the folders that it needs.
};

struct Command {
  std::string name;
  std::string help;
  std::function<Outcome(const Invocation&)> run;
  OutputPlace output = OutputPlace::file;
  bool one_graph = false;  ///< It reads no other graph of the model's folder.
  /// It reads the text files at any depth of a folder, but for vectors that it wrote before.
  bool reads_trees = false;
};

struct TaskFlags {
  std::string name;
  OptionValues options;
  std::optional<std::string> prompt;
  std::string labels;  ///< Their file.
};

/// What several commands take from the command line and the environment. A flag that only one
/// command has is kept in that command's file.
struct Arguments {
  /// Whether `-o` names a file, and not standard output.
  [[nodiscard]] bool has_output_file() const { return !output.empty() && output != "-"; }

  Command command;  ///< It has nothing to run if only `help` is to be printed.
  std::string help;

  bool json = false;
  bool offline = false;
  Verbosity verbosity = Verbosity::normal;

  std::string model;
  Words names;  ///< The runtimes, models or providers that a command is about.
  ModelOptions model_options;
  std::string config;
  std::string served;    ///< The `[serve.NAME]` table of the configuration that applies, if any.
  OptionValues options;  ///< Of SessionOptions; for `tune`, of TuneOptions.
  TaskFlags task;

  Words inputs;
  Words texts;
  TextReaderOptions reader;
  ChunkOptions chunks;  ///< With 0 tokens, texts stay whole.
  RawAudio raw_audio;
  Words read_files;  ///< What any flag names to be read.

  std::string output;
  bool external_data = false;  ///< The output has a second file, `OUTPUT.data`.
  std::string report;          ///< An HTML file.
};

/// Throws Error (`invalid_argument`) for wrong usage.
Arguments parse_arguments(const Words& words);

}  // namespace ortune::cli
