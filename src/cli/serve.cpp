#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstdlib>
#include <future>
#include <thread>

#include "cli/commands.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/html/reports.h"
#include "cli/inputs.h"
#include "cli/platform/terminal.h"
#include "cli/values.h"
#include "ortune/cache.h"
#include "ortune/task.h"

namespace ortune::cli {
namespace {

constexpr std::string_view kNameCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

/// The last part of the source that says anything, fit for a route.
std::string route_name(const std::string& source) {
  std::filesystem::path path = source.starts_with("hf:")
                                   ? std::filesystem::path(source.substr(0, source.find('@')))
                                   : std::filesystem::absolute(source).lexically_normal();
  if (path.extension() == ".onnx") path.replace_extension();
  while (path.has_relative_path() && path.parent_path().has_relative_path() &&
         (!path.has_filename() || path.filename() == "model" || path.filename() == "onnx")) {
    path = path.parent_path();
  }
  std::string name = path.filename().string();
  std::ranges::replace_if(
      name, [](char c) { return kNameCharacters.find(c) == std::string_view::npos; }, '-');
  return name;
}

server::ModelEntry served_entry(const Invocation& call, const std::string& given) {
  const std::size_t end = given.find_first_not_of(kNameCharacters);
  std::error_code ignored;
  const bool named = end > 0 && end < given.size() && given[end] == '=' &&
                     !std::filesystem::exists(given, ignored);
  const std::string source = named ? given.substr(end + 1) : given;
  const Model model = Model::open(call.context, source, call.args.model_options);
  ExplainOptions options = work_of(call, model);
  if (options.task.empty()) options.task = task_of(call.context, model);
  if (options.task == "transcribe") {
    options.transcribe = transcribe_options(
        call, SpeechModules::open(call.context, model, options.transcribe.decoder));
  }
  return {named ? given.substr(0, end) : route_name(source), model, options};
}

std::vector<server::ModelEntry> served_entries(const Invocation& call) {
  std::vector<server::ModelEntry> entries;
  for (const std::string& given : call.args.names) {
    const std::string name = entries.emplace_back(served_entry(call, given)).name;
    if (std::ranges::count(entries, name, &server::ModelEntry::name) == 1) continue;
    throw Error(ErrorCode::invalid_argument, fmt::format("two models are called `{}`", name),
                "requests could not tell them apart",
                "give one a name of its own, as `NAME=MODEL`");
  }
  return entries;
}

}  // namespace

void add_serve_flags(const Flags& command, Arguments& args) {
  server::ServerOptions& options = args.server;
  command.positional("MODEL", args.names, true, "[NAME=]MODEL, for each model to serve");
  command.value("--host", "HOST", options.host, "Default: 127.0.0.1");
  const auto whole = [](const Flags& flags, const std::string& flag, auto& target, double most,
                        const char* help) {
    const auto take = [flag, &target, most](const std::string& text) {
      const double number =
          text == "0" && flag == "--port" ? 0 : parse_positive(flag, text, most, true);
      target = static_cast<std::remove_reference_t<decltype(target)>>(number);
    };
    flags.value(flag, "N", take, help);
  };
  whole(command, "--port", options.port, 65535, "Default: 8000; 0 for any that is free");
  const Flags limits = command.under("Limits");
  limits.value(
      "--max-body", "SIZE",
      [&options](const std::string& text) { options.limits.body = parse_size(text); },
      "Default: 32MiB");
  whole(limits, "--max-inputs", options.limits.inputs, 1e9,
        "Texts or rows a request (default: 2048)");
  whole(limits, "--max-queue", options.batching.max_queue, 1e9,
        "Rows waiting for a model (default: 4096)");
  whole(limits, "--max-connections", options.limits.connections, 1e9,
        "Beyond it, idle ones are closed (default: 4096)");
  whole(limits, "--max-batch", options.batching.max_batch, 1e6,
        "Rows merged into a batch (default: by the plan, else 32)");
  limits.value(
      "--max-wait", "TIME",
      [&options](const std::string& text) {
        options.batching.max_wait = std::chrono::duration_cast<std::chrono::microseconds>(
            std::min<std::chrono::duration<double>>(parse_duration("--max-wait", text),
                                                    std::chrono::hours(2)));
      },
      "How long a request may wait for a batch to fill (default: by the load)");
}

Outcome serve_command(const Invocation& call) {
  constexpr auto kPoll = std::chrono::milliseconds(20);
  // A signal has to stop the loading, but not the requests that have been accepted.
  ContextOptions own = call.context.options();
  own.cancel = {};
  own.progress = [&call](const Progress& progress) {
    if (progress.label != "embedding") call.console.progress(progress);
  };
  const Context context(own);
  const CancelToken& signal = call.context.options().cancel;

  server::ServerOptions options = call.args.server;
  constexpr std::size_t kOtherFiles = 64;
  std::size_t& connections = options.limits.connections;
  connections =
      std::max(allow_open_files(connections + kOtherFiles), kOtherFiles + 1) - kOtherFiles;
  if (const char* key = std::getenv("ORTUNE_API_KEY")) options.api_key = key;
  options.status_page = status_page;
  options.explain = [&](const server::ModelEntry& entry) {
    ContextOptions silent = own;
    silent.log = {};
    return explain(Context(silent), entry.model, entry.options);
  };
  const std::vector<server::ModelEntry> entries = served_entries(call);
  server::Server server(context, entries, options);
  call.console.log(LogLevel::info, "listening on " + server.url());
  auto loading = std::async(std::launch::async, &server::Server::load, &server);
  while (loading.wait_for(kPoll) != std::future_status::ready) {
    if (signal.cancelled()) own.cancel.cancel();
  }
  loading.get();

  const auto describe_entry = [](const server::ModelEntry& each) {
    return Json{{"name", each.name}, {"task", each.options.task}};
  };
  if (call.args.json) {
    call.console.print_json({{"url", server.url()}, {"models", list_of(entries, describe_entry)}});
  }
  for (const server::ModelEntry& each : entries) {
    call.console.log(LogLevel::info,
                     fmt::format("`{}` is ready to {}", each.name,
                                 each.options.task == "tensors" ? "run" : each.options.task));
  }
  while (!signal.cancelled()) std::this_thread::sleep_for(kPoll);
  call.console.log(LogLevel::info, "finishing the requests that were accepted");
  return Outcome::done;
}

}  // namespace ortune::cli
