#include "interop/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "ortune/model_config.h"

namespace ortune::interop {
namespace {

using Seconds = std::chrono::duration<double>;

/// What a value should have been.
struct Expected {
  std::string what;
};

void expect(bool holds, const char* what) {
  if (!holds) throw Expected{what};  // NOLINT(bugprone-std-exception-baseclass)
}

void read(const Json& value, bool& target) {
  expect(value.is_boolean(), "true or false");
  target = value.get<bool>();
}

void read(const Json& value, std::string& target) {
  expect(value.is_string(), "a text");
  target = value.get<std::string>();
}

void read(const Json& value, std::filesystem::path& target) {
  expect(value.is_string(), "a path");
  target = value.get<std::string>();
}

void read(const Json& value, double& target) {
  expect(value.is_number(), "a number");
  target = value.get<double>();
}

void read(const Json& value, Seconds& target) {
  expect(value.is_number() && value > 0 && value < 1e7, "a positive number of seconds");
  target = Seconds(value.get<double>());
}

template <std::integral T>
void read(const Json& value, T& target) {
  expect(value.is_number_integer() && value >= 0 && std::in_range<T>(value.get<std::uint64_t>()),
         "a whole number that is not negative or huge");
  target = value.get<T>();
}

template <class Enum>
  requires std::is_enum_v<Enum>
void read(const Json& value, Enum& target) {
  std::vector<std::string_view> names;
  for (int index = 0; !to_string(static_cast<Enum>(index)).empty(); ++index) {
    target = static_cast<Enum>(index);
    if (value == names.emplace_back(to_string(target))) return;
  }
  expect(false, fmt::format("one of {}", fmt::join(names, ", ")).c_str());
}

void read(const Json& value, std::array<double, 3>& target) {
  expect(value.is_array() && value.size() == 3, "three numbers");
  for (std::size_t i = 0; i < 3; ++i) read(value[i], target.at(i));
}

void read(const Json& value, DimensionRange& target) {
  expect(value.is_number_integer() || value.is_string() || value.is_array(),
         "a size, or the least, usual and largest");
  std::string text = value.is_string() ? value.get<std::string>() : value.dump();
  std::erase_if(text, [](char c) { return c == '[' || c == ']'; });
  std::ranges::replace(text, ',', ':');
  target = parse_range(text);
}

/// One item may stand for a list of it.
template <class T>
void read(const Json& value, std::vector<T>& target) {
  target.clear();
  for (const Json& item : value.is_array() ? value : Json::array({value})) {
    read(item, target.emplace_back());
  }
}

template <class Key, class T>
void read(const Json& value, std::map<Key, T>& target) {
  expect(value.is_object(), "a mapping by name");
  for (const auto& item : value.items()) {
    Key key{};
    read(Json(item.key()), key);
    read(item.value(), target[key]);
  }
}

template <class T>
void read(const Json& value, std::optional<T>& target) {
  read(value, target.emplace());
}

template <class T>
void read_named(const char* name, const Json& value, T& target) try {
  read(value, target);
} catch (const Expected& expected) {
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", name),
              fmt::format("its value is {:.200}", serialised(value)), "give " + expected.what);
}

}  // namespace

Options::Options(Json members) : members_(std::move(members)) {}

Options Options::parse(std::string_view text) {
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 8; };
  Json members = Json::parse(text.empty() ? "{}" : text, shallow, false);
  if (members.is_object()) return Options(std::move(members));
  throw Error(ErrorCode::invalid_argument, "cannot read the options", "they are not a JSON object",
              R"(write them as {"name": value, ...}, in UTF-8)");
}

template <class T>
bool Options::take(const char* name, T& target) {
  known_.emplace_back(name);
  const auto found = members_.find(name);
  if (found == members_.end() || found->is_null()) return false;
  read_named(name, *found, target);
  return true;
}

void Options::finish() const {
  for (const auto& member : members_.items()) {
    if (std::ranges::count(known_, member.key()) > 0) continue;
    const std::string meant = nearest_match(member.key(), known_);
    throw Error(ErrorCode::invalid_argument, fmt::format("unknown option `{}`", member.key()),
                "this call does not take it",
                meant.empty() ? fmt::format("it takes {}", fmt::join(known_, ", "))
                              : fmt::format("did you mean `{}`?", meant));
  }
}

ContextOptions Options::context() {
  ContextOptions options = ContextOptions::from_environment();
  take("home", options.home);
  take("offline", options.offline);
  take("cache_limit", options.cache_limit);
  finish();
  return options;
}

Model Options::model(const Context& context, std::string_view source) {
  ModelOptions options;
  take("file", options.file);
  take("module", options.module);
  finish();
  return Model::open(context, source, options);
}

SessionOptions Options::session_options(const Context& context, const Model& model) {
  SessionOptions options;
  take("runtime", options.runtime);
  take("providers", options.providers);
  take("fallback", options.fallback);
  take("cache", options.cache);
  take("goal", options.goal);
  take("accuracy", options.accuracy);
  take("lazy_buckets", options.lazy_buckets);
  if (take("plan", options.plan_file) && options.plan_file == "none") {
    options.plan_file.clear();
    options.use_saved_plan = false;
  }
  if (std::vector<std::string> names; take("rewrites", names)) {
    Recipe& recipe = options.recipe.emplace();
    for (const std::string& name : names) recipe.rewrites.push_back({.name = name});
  }
  ShapeRanges& ranges = options.ranges;
  take("dims", ranges.dims);
  take("shapes", ranges.shapes);
  take("min_shapes", ranges.min_shapes);
  take("opt_shapes", ranges.opt_shapes);
  take("max_shapes", ranges.max_shapes);
  Overrides& fixed = options.overrides;
  take("threads", fixed.threads);
  take("streams", fixed.streams);
  take("spinning", fixed.spinning);
  take("optimization", fixed.optimization);
  take("arena", fixed.arena);
  take("memory_pattern", fixed.memory_pattern);
  take("batch", fixed.batch);
  take("batch_tokens", fixed.batch_tokens);
  take("assume_independent_rows", fixed.assume_independent_rows);
  take("buckets", fixed.buckets);
  take("length_buckets", fixed.length_buckets);
  std::string config;
  if (!take("config", config)) return options;
  return (config == "auto" ? ModelConfig::find(model) : ModelConfig::load(config))
      .options_for(context, model, options);
}

EmbedOptions Options::embed_options() {
  EmbedOptions options;
  take("pooling", options.pooling);
  take("normalize", options.normalize);
  take("max_tokens", options.max_tokens);
  take("force_batching", options.force_batching);
  take("dimensions", options.dimensions);
  take("prompts", options.prompts);
  take("kind", options.kind);
  take("prompt_name", options.prompt_name);
  take("truncate", options.truncate);
  return options;
}

ClassifyOptions Options::classify_options() {
  ClassifyOptions options;
  take("image_size", options.image_size);
  take("crop", options.crop);
  take("keep_aspect", options.keep_aspect);
  take("resample", options.resample);
  take("mean", options.mean);
  take("deviation", options.deviation);
  take("bgr", options.bgr);
  take("labels", options.labels);
  return options;
}

TranscribeOptions Options::transcribe_options() {
  TranscribeOptions options;
  take("language", options.language);
  take("translate", options.translate);
  take("greedy", options.greedy);
  take("timestamps", options.timestamps);
  take("decoder", options.decoder);
  return options;
}

ExplainOptions Options::work(const Context& context, const Model& model, Inputs inputs) {
  ExplainOptions options{.session = session_options(context, model),
                         .embed = embed_options(),
                         .classify = classify_options(),
                         .transcribe = transcribe_options(),
                         .texts = std::move(inputs.texts),
                         .calls = std::move(inputs.calls),
                         .images = std::move(inputs.images),
                         .clips = std::move(inputs.clips)};
  take("task", options.task);
  take("query", options.query);
  return options;
}

Session Options::session(const Context& context, const Model& model) {
  const SessionOptions options = session_options(context, model);
  bool concurrent = false;
  take("concurrent", concurrent);
  finish();
  return {context, model, options, concurrent ? Callers::many : Callers::one};
}

Batcher Options::batcher(const Session& session) {
  BatcherOptions options;
  take("max_batch", options.max_batch);
  take("max_queue", options.max_queue);
  take("streams", options.streams);
  if (Seconds wait{}; take("max_wait", wait)) {
    options.max_wait = std::chrono::duration_cast<std::chrono::microseconds>(wait);
  }
  finish();
  return Batcher(session, options);
}

Embedder Options::embedder(const Context& context, const Model& model) {
  const SessionOptions session = session_options(context, model);
  const EmbedOptions options = embed_options();
  finish();
  return {context, model, options, session};
}

Reranker Options::reranker(const Context& context, const Model& model) {
  const SessionOptions session = session_options(context, model);
  RerankOptions options;
  take("max_tokens", options.max_tokens);
  take("force_batching", options.force_batching);
  take("truncate", options.truncate);
  finish();
  return {context, model, options, session};
}

Transcriber Options::transcriber(const Context& context, const Model& model) {
  const SessionOptions session = session_options(context, model);
  TranscribeOptions options = transcribe_options();
  take("clips", options.clips);
  if (std::vector<std::string> providers; take("decoder_providers", providers)) {
    options.decoder_session = SessionOptions{.providers = providers};
  }
  finish();
  return {context, model, options, session};
}

Classifier Options::classifier(const Context& context, const Model& model) {
  const SessionOptions session = session_options(context, model);
  const ClassifyOptions options = classify_options();
  finish();
  return {context, model, options, session};
}

Json Options::tune(const Context& context, const Model& model, Inputs inputs) {
  ExplainOptions given = work(context, model, std::move(inputs));
  const SessionOptions& session = given.session;
  TuneOptions options{.texts = std::move(given.texts),
                      .calls = std::move(given.calls),
                      .images = given.images,
                      .clips = given.clips,
                      .goal = session.goal.value_or(Goal::throughput),
                      .task = given.task,
                      .query = given.query,
                      .embed = given.embed,
                      .classify = given.classify,
                      .transcribe = given.transcribe,
                      .runtime = session.runtime,
                      .providers = session.providers,
                      .cache = session.cache,
                      .ranges = session.ranges,
                      .overrides = session.overrides,
                      .plan_file = session.plan_file,
                      .use_saved_plan = session.use_saved_plan};
  std::erase_if(known_, [](const std::string& name) {
    return name == "rewrites" || name == "fallback" || name == "lazy_buckets";
  });
  take("accuracy", options.accuracy);
  take("budget", options.budget);
  take("compile_budget", options.compile_budget);
  take("max_p95", options.max_p95);
  take("max_memory", options.max_memory);
  take("save", options.save);
  Gate& gate = options.gate;
  take("max_relative_error", gate.max_relative_error);
  take("min_invariance", gate.min_invariance);
  take("min_cosine", gate.min_cosine);
  take("min_mean_cosine", gate.min_mean_cosine);
  take("min_spearman", gate.min_spearman);
  take("min_top1", gate.min_top1);
  take("max_word_error", gate.max_word_error);
  std::filesystem::path output;
  take("output", output);
  finish();
  Plan::check_replaceable(output);
  const TuneReport report = ortune::tune(context, model, options);
  if (!output.empty()) report.plan.save(output);
  return document(report);
}

Json Options::explain(const Context& context, const Model& model, Inputs inputs) {
  const ExplainOptions options = work(context, model, std::move(inputs));
  finish();
  return document(ortune::explain(context, model, options));
}

Json Options::bench(const Context& context, const Model& model, Inputs inputs) {
  BenchOptions options{.work = work(context, model, std::move(inputs))};
  take("batches", options.batches);
  take("duration", options.duration);
  take("iterations", options.iterations);
  take("concurrency", options.concurrency);
  take("rate", options.rate);
  finish();
  return document(ortune::bench(context, {{model.name(), model, options.work.session}}, options));
}

Json Options::doctor(const Context& context, const std::optional<Model>& model) {
  DoctorOptions options{.model = model};
  take("runtime", options.runtime);
  take("providers", options.providers);
  take("fix", options.fix);
  finish();
  return document(ortune::doctor(context, options));
}

Json Options::install_runtime(const Context& context, std::string_view spec) {
  InstallOptions options;
  take("platform", options.platform);
  take("origin", options.from);
  take("sha256", options.sha256);
  take("cuda_libraries", options.cuda_libraries);
  take("tensorrt", options.tensorrt);
  take("lock", options.lock);
  take("locked", options.locked);
  take("force", options.force);
  take("dry_run", options.dry_run);
  finish();
  return document(ortune::install_runtime(context, spec, options));
}

Embedder for_kind(const Embedder& embedder, std::string_view name) {
  for (const TextKind kind : {TextKind::plain, TextKind::query, TextKind::document}) {
    if (name == to_string(kind)) return embedder.as(kind);
  }
  return name.empty() ? embedder : embedder.with_prompt(name);
}

Json stats_document(const EmbedStats& stats) {
  return {{"tokens", stats.tokens}, {"truncated", stats.truncated_indices}};
}

}  // namespace ortune::interop
