#include <fmt/format.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <thread>
#include <utility>

#include "base/strings.h"
#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/html/reports.h"
#include "cli/loading.h"
#include "cli/platform/terminal.h"
#include "config/served.h"
#include "schema/table.h"
#include "server/server.h"
#include "workflows/by_name.h"

template <>
const ortune::Schema& ortune::schema_of<ortune::server::ServerOptions>() {
  static const server::ServerOptions o;
  const auto size = [](const std::size_t& member, const char* name, const char* help) {
    return option(member, {.name = name, .help = help, .kind = OptionKind::bytes});
  };
  const auto count = [](const std::size_t& member, const char* name, const char* help) {
    return option(member, {.name = name, .help = help, .least = 1});
  };
  static const Schema schema(
      "Limits", &o,
      {option(o.host, {.name = "host", .help = "Default: 127.0.0.1", .placeholder = "HOST"}),
       option(
           o.no_auth,
           {"no_auth", "Answer anyone without ORTUNE_API_KEY, on any address and under any name"}),
       option(o.port,
              {.name = "port", .help = "Default: 8000; 0 for any that is free", .most = 65535}),
       option(o.log_requests,
              {"log_requests", "Print a line of JSON for each request, with none of its content"}),
       size(o.limits.body, "max_body", "Default: 32MiB"),
       size(o.limits.result, "max_result", "The results of a request (default: 128MiB)"),
       count(o.limits.inputs, "max_inputs", "Texts or rows in a request (default: 2048)"),
       count(o.batching.max_queue, "max_queue", "Rows waiting for a model (default: 4096)"),
       count(o.limits.connections, "max_connections",
             "Beyond it, idle ones are closed (default: 4096)"),
       count(o.batching.max_batch, "max_batch",
             "Rows merged into a batch (default: by the plan, else 32)"),
       option(o.batching.max_wait,
              {"max_wait",
               "How long a request may wait for a batch to fill (default: by the load)"})});
  return schema;
}

namespace ortune::cli {
namespace {

/// The last part of the source that is not `model` or `onnx`, in characters that a route allows.
std::string route_name(const std::string& source) {
  std::filesystem::path path =
      source.starts_with("hf:")
          ? std::filesystem::path(source.substr(0, source.find_first_of("@+")))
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

/// From `[NAME=]MODEL`.
ServedModel served_model(const std::string& given) {
  const std::size_t end = given.find_first_not_of(kNameCharacters);
  std::error_code ignored;
  const bool named = end > 0 && end < given.size() && given[end] == '=' &&
                     !std::filesystem::exists(given, ignored);
  const std::string source = named ? given.substr(end + 1) : given;
  return {named ? given.substr(0, end) : route_name(source), source};
}

/// Those on the command line, or else those that the configuration lists now.
std::vector<ServedModel> wanted_models(const Arguments& args) {
  std::vector<ServedModel> models;
  std::ranges::transform(args.names, std::back_inserter(models), served_model);
  if (models.empty()) models = served_models(args.config);
  if (!models.empty()) return models;
  throw Error(ErrorCode::invalid_argument, "there is no model to serve",
              "none is given, and no configuration lists any",
              "pass MODEL, or add a table `[serve.NAME]` with a `model` to ortune.toml");
}

/// Returns the task flags that were given in `flags`.
server::ModelEntry served_entry(const Invocation& call, const ServedModel& wanted,
                                OptionValues& flags) {
  const auto graph = OptionValues::of(call.args.model_options).as(wanted.graph);
  const Model model = Model::open(call.context, wanted.source, graph);
  TaskRequest request = task_request(call, model);
  // The models share the flags, so each task takes only those that it has.
  flags = std::exchange(request.options, {});
  request.defaults = flags.over(request.defaults);
  std::string passed_over;
  const std::shared_ptr<const Task> task = open_task(call.context, model, request, &passed_over);
  if (!passed_over.empty()) call.console.log(LogLevel::warning, passed_over);
  return {wanted.name, task, load_options(call, model, *task)};
}

/// The other task that the entry's model does, unless the user has named one.
std::optional<server::ModelEntry> companion_of(const Invocation& call,
                                               const server::ModelEntry& entry) {
  const auto other = entry.task->companion();
  if (!other) return std::nullopt;
  const Model& model = entry.task->model();
  TaskRequest request = task_request(call, model);
  if (!request.name.empty()) return std::nullopt;
  request.defaults = std::exchange(request.options, {}).over(request.defaults);
  request.inputs = other->spec->inputs;
  const auto task = open_task_as(*other->spec, call.context, model, request);
  return server::ModelEntry{fmt::format("{}-{}", entry.name, other->suffix), task,
                            load_options(call, task->model(), *task), entry.name};
}

/// A flag that no model's task has would be ignored silently.
void reject_unused(OptionValues flags, const std::vector<server::ModelEntry>& entries) {
  for (const server::ModelEntry& each : entries) flags = flags.without(*each.task->spec().options);
  for (const TaskSpec* task : all_tasks()) {
    for (const OptionField& field : task->options->fields) {
      if (!flags.has(field.name)) continue;
      throw Error(ErrorCode::invalid_argument,
                  fmt::format("`{}` applies to none of these models", field.flag_name()),
                  fmt::format("it is for `{}`", task->name),
                  fmt::format("leave that flag out, or pass `--task {}`", task->name));
    }
  }
}

/// The model's entry, and its companion's if it has one.
std::vector<server::ModelEntry> entries_of(const Invocation& call, const ServedModel& wanted,
                                           const BatcherOptions& batching, OptionValues& flags) {
  Arguments args = call.args;
  if (args.names.empty()) args.served = wanted.name;
  const Invocation own{args, call.context, call.console};
  std::vector entries{served_entry(own, wanted, flags)};
  if (auto other = companion_of(own, entries[0])) entries.push_back(std::move(*other));
  for (server::ModelEntry& each : entries) {
    each.batching = OptionValues::of(batching).over(wanted.queue).as<BatcherOptions>();
  }
  return entries;
}

std::vector<server::ModelEntry> served_entries(const Invocation& call,
                                               const BatcherOptions& batching) {
  std::vector<server::ModelEntry> entries;
  OptionValues flags;
  for (const ServedModel& wanted : wanted_models(call.args)) {
    std::ranges::move(entries_of(call, wanted, batching, flags), std::back_inserter(entries));
  }
  reject_unused(flags, entries);
  return entries;
}

/// Says what came of it, and does not throw.
void reload(const Invocation& call, const BatcherOptions& batching, server::Server& server) try {
  const server::Reloaded outcome = server.reload([&] {
    std::vector<server::Listing> listings;
    for (const ServedModel& wanted : wanted_models(call.args)) {
      listings.push_back({wanted.name, [&call, &batching, wanted] {
                            OptionValues flags;
                            return entries_of(call, wanted, batching, flags);
                          }});
    }
    return listings;
  });
  for (const auto& [name, why, stays] : outcome.failed) {
    call.console.log(LogLevel::warning,
                     fmt::format("`{}` failed to load, so {}: {}", name,
                                 stays ? "the old one goes on serving" : "it is not served", why));
  }
  std::string said = "reloaded";
  if (!outcome.loaded.empty()) said += "; now serving " + quoted_list(outcome.loaded);
  if (!outcome.removed.empty()) said += "; no longer serving " + quoted_list(outcome.removed);
  if (outcome.loaded.empty() && outcome.removed.empty()) said += "; nothing is replaced";
  call.console.log(LogLevel::info, said);
} catch (const std::exception& error) {
  if (call.context.options().cancel.cancelled()) return;
  call.console.log(LogLevel::warning,
                   fmt::format("the reload failed, so nothing has changed: {}", error.what()));
}

/// Not through the console, whose other messages would wait whenever the reader does.
void print_log_lines(std::string_view lines) {
  std::fwrite(lines.data(), 1, lines.size(), stdout);
  std::fflush(stdout);
}

/// A secret from a file often ends in a newline, which no header can carry, so it is trimmed.
std::optional<std::string> key_from_environment() {
  const char* value = std::getenv("ORTUNE_API_KEY");
  if (value == nullptr) return std::nullopt;
  return std::string(trim(value));
}

Outcome serve_command(const Invocation& call, const server::ServerOptions& own) {
  constexpr auto kPoll = std::chrono::milliseconds(20);
  const CancelToken& signal = call.context.options().cancel;

  server::ServerOptions options = own;
  constexpr std::size_t kOtherFiles = 64;
  std::size_t& connections = options.limits.connections;
  connections =
      std::max(allow_open_files(connections + kOtherFiles), kOtherFiles + 1) - kOtherFiles;
  options.api_key = key_from_environment();
  server::check_access(options);  // Before any model is fetched.
  options.status_page = status_page;
  options.explain = [](const Context& loading, const server::ModelEntry& entry) {
    return explain(loading.without_log(), entry.task->model(), Work{entry.task->request()},
                   entry.load.session);
  };
  options.request_log = print_log_lines;
  const CancelToken hangup;
  cancel_on_hangup(hangup);

  std::vector<server::ModelEntry> entries = served_entries(call, options.batching);
  Json models = Json::array();
  Words notices;
  for (const server::ModelEntry& each : entries) {
    models.push_back({{"name", each.name}, {"task", each.task->spec().name}});
    notices.push_back(fmt::format("`{}` is ready to {}", each.name, each.task->spec().command));
  }
  server::Server server(call.context, std::move(entries), options);
  call.console.log(LogLevel::info, "listening on " + server.url());
  // Loading is on another thread, so that this one can stop it.
  auto loading = std::async(std::launch::async, &server::Server::load, &server);
  const auto wait_for_loading = [&] {
    while (loading.wait_for(kPoll) != std::future_status::ready && !signal.cancelled()) {
    }
  };
  wait_for_loading();
  if (!signal.cancelled()) {
    loading.get();
    if (call.args.json) call.console.print_json({{"url", server.url()}, {"models", models}});
    for (const std::string& notice : notices) call.console.log(LogLevel::info, notice);
  }
  while (!signal.cancelled()) {
    std::this_thread::sleep_for(kPoll);
    if (!hangup.cancelled()) continue;
    hangup.reset();  // One that comes from now on brings another reload.
    loading = std::async(std::launch::async, [&] { reload(call, options.batching, server); });
    wait_for_loading();
  }
  call.console.log(LogLevel::info, "finishing the requests that were accepted");
  server.stop();
  return Outcome::done;
}

}  // namespace

void add_serve(const Flags& program, Arguments& args) {
  const WithFlags own(serve_command);
  const Flags command = add_command(
      program, args, {"serve", "Serve models over HTTP, as OpenAI, TEI and KServe do", own});
  const Schema& schema = schema_of<server::ServerOptions>();
  command.positional(
      "MODEL", args.names, false,
      "[NAME=]MODEL, for each model to serve (default: the [serve.NAME] tables of ortune.toml)");
  add_flags(command, schema, {"host", "no_auth", "port", "log_requests"}, into(*own));
  add_flags(command, schema, into(*own));
  add_file_flags(command, args);
  add_session_flags(command, args);
  add_any_task_flags(command, args);
  for (const std::string kind : {"query", "document"}) {
    const auto take = [set = into(args.task.options), kind](const std::string& text) {
      set("prompts", std::map<std::string, std::string>{{kind, text}});
    };
    command.under(kTexts).value("--" + kind + "-prompt", "TEXT", take,
                                "The prompt for requests whose `input_type` is " + kind);
  }
}

}  // namespace ortune::cli
