#include "cli/outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "cli/files.h"
#include "cli/platform/file_identity.h"
#include "ortune/read_files.h"
#include "plan/option_tables.h"
#include "tasks/transcribe/options.h"

namespace ortune::cli {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

/// Without the `MODULE=` and `NAME=` that may come before it.
fs::path path_in(const std::string& value) {
  return InputFile(InputFile(value).path.string()).path;
}

Paths named_paths(const Arguments& args) {
  Paths paths{args.model, args.options.as<SessionOptions>().plan_file};
  for (const Words* values : {&args.inputs, &args.read_files}) {
    std::ranges::transform(*values, std::back_inserter(paths), path_in);
  }
  return paths;
}

/// Those that open without the network. Any other cannot be an output, and the command will report
/// it.
std::vector<Model> models_of(const Arguments& args, const Context& offline) {
  std::vector<Model> models;
  const auto open = [&](const std::string& source, const ModelOptions& options) {
    try {
      models.push_back(Model::open(offline, source, options));
      return true;
    } catch (const Error&) {
      return false;
    }
  };
  Words sources = args.names;
  sources.push_back(args.model);
  for (const std::string& given : sources) {
    const std::string source = InputFile(given).path.string();
    const bool opened = open(source, args.model_options);
    // Some commands use several of a folder's graphs. `export` may write one of its own there.
    std::error_code ignored;
    if (args.command.one_graph || !fs::is_directory(source, ignored)) continue;
    const std::string first = opened ? models.back().module() : "";
    for (const std::string& module : Model::list_modules(offline, source)) {
      if (module != first) open(source, {.module = module});
    }
  }
  return models;
}

Paths library_files(const Arguments& args) {
  ContextOptions options = ContextOptions::from_environment();
  options.offline = true;
  const Context offline = Context(std::move(options)).without_log();
  return files_read(offline, models_of(args, offline),
                    {.session = args.options.as<SessionOptions>(),
                     .decoder = args.task.options.as<TranscribeOptions>().decoder,
                     .variants = !args.command.one_graph});
}

/// Whether `test` holds for a file in or below `folder` that is not hidden.
bool any_visible_file(const fs::path& folder, const std::function<bool(const fs::path&)>& test) {
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (std::error_code ignored; entry->is_regular_file(ignored) && test(entry->path())) {
      return true;
    }
  }
  return false;
}

/// The outputs that exist already, since only those can be read.
class ExistingOutputs {
 public:
  void add(const fs::path& path) { add(identify(path), {fmt::format("`{}`", path.string())}); }
  void add(std::FILE* stream, const char* name) { add(identify(stream), {name, stream}); }

  /// Marks each output that is also an input of the command.
  void compare(const Arguments& args) {
    if (outputs_.empty()) return;
    note(identify(stdin), "standard input");
    for (const fs::path& path : named_paths(args)) note(path);
    // The remaining checks are slow, and an empty file cannot be a useful input. Shell redirection
    // with `>` makes most outputs empty.
    if (!any_content_) return;
    for (const std::string& input : args.inputs) {
      compare_folder(path_in(input), args.command.reads_trees);
    }
    for (const fs::path& path : library_files(args)) note(path);
  }

  void spare_streams(Console& console) const {
    for (const auto& [key, output] : outputs_) {
      if (!output.read_as.empty() && output.stream != nullptr) console.spare(output.stream);
    }
  }

  void throw_if_read() const {
    for (const auto& [key, output] : outputs_) {
      if (output.read_as.empty()) continue;
      const bool named = output.stream == nullptr;
      throw Error(ErrorCode::invalid_argument, fmt::format("cannot write {}", output.name),
                  fmt::format("it is also an input, as {}, which would be {}", output.read_as,
                              named ? "lost" : "changed"),
                  named ? "choose another name" : "redirect it to another file");
    }
  }

 private:
  struct Output {
    std::string name;
    std::FILE* stream = nullptr;
    std::string read_as;  ///< Empty if it is not read.
  };

  void add(const std::optional<FileIdentity>& identity, Output output) {
    if (!identity) return;
    any_content_ = any_content_ || !identity->empty;
    outputs_.emplace(identity->key, std::move(output));
  }

  void note(const std::optional<FileIdentity>& identity, const std::string& name) {
    if (!identity) return;
    const auto [first, last] = outputs_.equal_range(identity->key);
    for (auto each = first; each != last; ++each) each->second.read_as = name;
  }

  void note(const fs::path& path) { note(identify(path), fmt::format("`{}`", path.string())); }

  /// If a folder has pictures or recordings, only those are read. Results may be written beside
  /// them.
  void compare_folder(const fs::path& folder, bool reads_trees) {
    std::optional<bool> any_media;
    any_visible_file(folder, [&](const fs::path& file) {
      const auto identity = identify(file);
      if (!identity || !outputs_.contains(identity->key)) return false;
      if (!any_media) any_media = !reads_trees && any_visible_file(folder, is_media);
      const bool is_text =
          reads_trees ? !identity->empty && !holds_vectors(file) : file == folder / file.filename();
      if (*any_media ? is_media(file) : is_text) note(file);
      return false;
    });
  }

  std::multimap<decltype(FileIdentity::key), Output> outputs_;
  bool any_content_ = false;
};

void check_place(const fs::path& output, bool may_be_folder) {
  std::error_code ignored;
  const std::string message = fmt::format("cannot write `{}`", output.string());
  if (!may_be_folder && fs::is_directory(output, ignored)) {
    throw Error(ErrorCode::io, message, "it is a folder", "name a file");
  }
  if (!fs::is_directory(fs::absolute(output).parent_path(), ignored)) {
    throw Error(ErrorCode::not_found, message, "its folder does not exist",
                "create the folder first");
  }
}

void check_distinct(const fs::path& output, const fs::path& report) {
  std::error_code ignored;
  const auto real = [&](const fs::path& path) {
    return fs::weakly_canonical(fs::absolute(path), ignored);
  };
  if (real(output) != real(report) || fs::is_other(output, ignored)) return;
  throw Error(ErrorCode::invalid_argument, fmt::format("cannot write `{}` twice", output.string()),
              "both `-o` and `--report` name it", "choose another name for one");
}

}  // namespace

void check_outputs(const Arguments& args, Console& console) {
  const bool to_file = args.has_output_file();
  ExistingOutputs outputs;
  if (to_file) outputs.add(args.output);
  if (args.external_data) outputs.add(args.output + ".data");
  outputs.add(args.report);
  outputs.add(stdout, "to standard output");
  outputs.add(stderr, "to standard error");
  outputs.compare(args);
  outputs.spare_streams(console);
  outputs.throw_if_read();

  if (to_file && args.command.output != OutputPlace::any) {
    check_place(args.output, args.command.output == OutputPlace::file_or_folder);
  }
  if (args.report.empty()) return;
  check_place(args.report, false);
  if (to_file) check_distinct(args.output, args.report);
}

void check_outputs(const Arguments& args, const Paths& paths) {
  ExistingOutputs outputs;
  for (const fs::path& path : paths) outputs.add(path);
  outputs.compare(args);
  outputs.throw_if_read();
  for (const fs::path& path : paths) {
    if (path == args.output) check_place(path, false);
  }
}

void spare_named_files(const Words& words, Console& console) {
  for (std::FILE* stream : {stdout, stderr}) {
    const auto output = identify(stream);
    const auto names_it = [&](const std::string& word) {
      const auto named = identify(path_in(word));
      return output && named && named->key == output->key && !named->empty;
    };
    if (std::ranges::any_of(words, names_it)) console.spare(stream);
  }
}

}  // namespace ortune::cli
