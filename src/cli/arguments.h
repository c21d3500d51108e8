#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/bench_flags.h"
#include "cli/console.h"
#include "cli/speech_flags.h"
#include "ortune/bundle.h"
#include "ortune/classifier.h"
#include "ortune/io.h"
#include "ortune/runtime_update.h"
#include "ortune/session_options.h"
#include "ortune/tune.h"
#include "server/server.h"

namespace ortune::cli {

struct Invocation;

enum class Outcome {
  done,
  failed,  ///< The command has said why.
  check_failed,
};
using Command = Outcome (*)(const Invocation&);

/// The command line, on top of what the environment gives.
struct Arguments {
  Command command = nullptr;  ///< Unset if only `help` is to be printed.
  std::string help;

  bool json = false;
  bool offline = false;
  Verbosity verbosity = Verbosity::normal;

  std::string model;
  std::string config;
  ModelOptions model_options;
  SessionOptions session;
  EmbedOptions embed;
  std::optional<std::string> prompt;  ///< Moved into `embed` once the kind of text is known.
  std::optional<std::string> query;
  std::optional<int> top;
  ClassifyOptions classify;
  std::string labels;  ///< Their file.
  std::string task;
  TextReaderOptions reader;
  SpeechArguments speech;
  TuneOptions tune;  ///< Only its accuracy, gate, budgets and limits.
  BenchArguments bench;
  server::ServerOptions server;
  BundleOptions bundle;
  std::string report;  ///< An HTML file.

  std::vector<std::string> inputs;
  std::vector<std::string> read_files;  ///< What any flag names to be read.
  std::vector<std::string> texts;
  std::vector<std::string> output_names;
  std::string output;
  bool external_data = false;

  std::vector<std::string> names;  ///< The runtimes, models or providers that a command is about.
  InstallOptions install;          ///< Its platform is for every `runtime` command.
  UpdateOptions update;
  bool available = false;
  bool cache_key = false;
  bool unpin = false;
  bool fix = false;
  bool markdown = false;
  bool verify = false;
  std::optional<std::uint64_t> max_size;
  std::vector<std::string> required;
};

/// Throws Error (`invalid_argument`) for wrong usage.
Arguments parse_arguments(const std::vector<std::string>& words);

}  // namespace ortune::cli
