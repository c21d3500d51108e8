// Reads `ortune.toml`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/files.h"
#include "base/names.h"
#include "base/setting_limits.h"
#include "base/strings.h"
#include "base/toml_file.h"
#include "config/search.h"
#include "models/model_files.h"
#include "ortune/model_config.h"
#include "providers/choice.h"

namespace ortune {

class ConfigReader {
 public:
  /// A file that came `with_model` is a stranger's, and so may name no library to load or path to
  /// write.
  ConfigReader(const fs::path& path, bool with_model)
      : path_(path),
        file_(path, ErrorCode::invalid_config,
              "correct that line; docs/providers.md lists the keys"),
        with_model_(with_model) {}

  void add_to(ModelConfig& config, bool any_model) const {
    const toml::table& root = file_.root();
    check_format(root);
    config.sections_.push_back(section(root, ""));
    config.sections_.back().any_model = any_model;
    if (!root.contains("modules")) return;
    for (const auto& [name, table] : file_.table(*root.get("modules"), "modules")) {
      if (name.empty()) file_.reject(table, "a module needs a name");
      config.sections_.push_back(section(file_.table(table, name.str()), std::string(name.str())));
      config.sections_.back().any_model = any_model;
    }
  }

 private:
  using Section = ModelConfig::Section;

  static constexpr const char* kFormatKey = "ortune_config";
  static constexpr int kFormat = 1;

  /// A file without the key has the first format. A newer one is told before its unknown keys.
  void check_format(const toml::table& root) const {
    const toml::node* value = root.get(kFormatKey);
    if (value == nullptr) return;
    const std::int64_t format = value->value_exact<std::int64_t>().value_or(0);
    if (format < 1) file_.reject(*value, fmt::format("`{}` must be {}", kFormatKey, kFormat));
    if (format > kFormat) file_.reject(*value, "it is for a newer release", "upgrade ortune");
  }

  [[nodiscard]] std::string place_of(const toml::node& node) const {
    return fmt::format("{}:{}", path_.string(), node.source().begin.line);
  }

  /// Gives an error from one of the usual parsers this value's line.
  template <class Parse>
  [[nodiscard]] auto checked(const toml::node& value, Parse parse) const {
    try {
      return parse();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument) throw;
      file_.reject(value, fmt::format("{}: {}", error.message(), error.cause()), error.hint());
    }
  }

  [[nodiscard]] Section section(const toml::table& table, std::string module) const {
    std::vector<std::string_view> keys{"runtime",        "provider",
                                       "fallback",       "cache",
                                       "plan",           "goal",
                                       "threads",        "streams",
                                       "batch",          "batch_tokens",
                                       "optimization",   "spinning",
                                       "arena",          "memory_pattern",
                                       "dims",           "shapes",
                                       "min_shapes",     "opt_shapes",
                                       "max_shapes",     "buckets",
                                       "length_buckets", "assume_independent_rows"};
    if (module.empty()) keys.insert(keys.end(), {kFormatKey, "modules"});
    file_.allow_only(table, keys);
    Section section{.module = std::move(module), .places = {{"", place_of(table)}}};
    SessionOptions& options = section.options;
    if (const toml::node* value = table.get("runtime")) options.runtime = runtime(*value);
    if (const toml::node* value = table.get("provider")) options.providers = providers(*value);
    if (const toml::node* value = table.get("plan")) {
      options.use_saved_plan = false;
      options.plan_file = plan(*value);
    }
    options.fallback = flag(table, "fallback");
    options.cache = flag(table, "cache");
    options.goal = choice<Goal>(table, "goal", "throughput or latency");
    options.overrides = {
        .threads = count(table, "threads", 1),
        .streams = count(table, "streams", 1),
        .spinning = flag(table, "spinning"),
        .optimization = choice<Optimization>(table, "optimization", "none, basic, extended or all"),
        .arena = flag(table, "arena"),
        .memory_pattern = flag(table, "memory_pattern"),
        .batch = count(table, "batch", 0),
        .batch_tokens = count(table, "batch_tokens", 1),
        .buckets = sizes(table, "buckets"),
        .length_buckets = sizes(table, "length_buckets"),
        .assume_independent_rows = flag(table, "assume_independent_rows")};
    if (options.overrides.streams.value_or(0) > options.overrides.threads.value_or(kMostThreads)) {
      file_.reject(*table.get("streams"), "there are more streams than threads");
    }
    ShapeRanges& ranges = options.ranges;
    read_sizes(table, "dims", ':', parse_range, ranges.dims, section);
    read_sizes(table, "shapes", 'x', parse_shape, ranges.shapes, section);
    read_sizes(table, "min_shapes", 'x', parse_shape, ranges.min_shapes, section);
    read_sizes(table, "opt_shapes", 'x', parse_shape, ranges.opt_shapes, section);
    read_sizes(table, "max_shapes", 'x', parse_shape, ranges.max_shapes, section);
    return section;
  }

  [[noreturn]] void reject_untrusted(const toml::node& value, std::string_view what) const {
    file_.reject(value, fmt::format("a file that comes with a model may not set {}", what),
                 "if you trust it, name it with `--config`");
  }

  [[nodiscard]] std::string runtime(const toml::node& value) const {
    std::string name = file_.text(value, "runtime");
    if (name.find_first_of("/\\") == std::string::npos && !contains(name, "onnxruntime") &&
        !contains(name, ".so") && !name.ends_with(".dylib") &&
        !ascii_lower(name).ends_with(".dll")) {
      return name;
    }
    if (with_model_) reject_untrusted(value, "the path of a runtime");
    return (fs::absolute(path_).parent_path() / name).string();
  }

  [[nodiscard]] fs::path plan(const toml::node& value) const {
    const std::string name = file_.text(value, "plan");
    if (name == "none") return {};
    if (with_model_) reject_untrusted(value, "a plan, which can name any provider");
    fs::path path = path_.parent_path() / name;
    if (!is_file(path)) file_.reject(value, fmt::format("there is no file `{}`", path.string()));
    return path;
  }

  /// A dotted key, such as `raw.mode`, arrives as a table in a table.
  void set_options(const toml::table& table, const std::string& prefix,
                   ProviderChoice& provider) const {
    for (const auto& entry : table) {
      const std::string key = prefix + std::string(entry.first.str());
      const toml::node& value = entry.second;
      if (value.is_table()) {
        set_options(*value.as_table(), key + ".", provider);
      } else if (key != "name") {
        checked(value, [&] { provider.set(key, scalar(value, key)); });
      }
    }
  }

  [[nodiscard]] std::string scalar(const toml::node& value, std::string_view name) const {
    if (value.is_boolean()) return value.as_boolean()->get() ? "true" : "false";
    return value.is_integer() ? std::to_string(value.as_integer()->get()) : file_.text(value, name);
  }

  /// `"cuda:device_id=1"`, or `{name = "cuda", device_id = 1}`.
  [[nodiscard]] std::string provider(const toml::node& value) const {
    std::string text;
    if (const toml::table* table = value.as_table()) {
      if (!table->contains("name")) file_.reject(value, "this provider has no `name`");
      const toml::node& name = *table->get("name");
      ProviderChoice made{
          .spec = checked(name, [&] { return &find_provider(file_.text(name, "name")); })};
      set_options(*table, "", made);
      text = made.text();
    } else {
      text = file_.text(value, "provider");
    }
    if (text == kAuto) return text;
    const ProviderChoice parsed = checked(value, [&] { return ProviderChoice::parse(text); });
    for (const auto& [key, set] : parsed.options) {
      const auto option = std::ranges::find(parsed.spec->options, key, &OptionSpec::key);
      const bool plain =
          option != parsed.spec->options.end() &&
          (option->type.kind != OptionType::Kind::text || option->role == Role::device_kind);
      if (with_model_ && !plain) reject_untrusted(value, fmt::format("`{}`", key));
    }
    return text;
  }

  [[nodiscard]] std::vector<std::string> providers(const toml::node& value) const {
    if (!value.is_array()) return {provider(value)};
    std::vector<std::string> all;
    for (const toml::node& each : *value.as_array()) all.push_back(provider(each));
    checked(value, [&] { parse_providers(all); });
    return all;
  }

  [[nodiscard]] std::optional<bool> flag(const toml::table& table, const char* key) const {
    const toml::node* value = table.get(key);
    if (value != nullptr && !value->is_boolean()) {
      file_.reject(*value, fmt::format("`{}` must be true or false", key));
    }
    return value == nullptr ? std::nullopt : value->value<bool>();
  }

  [[nodiscard]] std::optional<int> count(const toml::table& table, const char* key,
                                         int least) const {
    const int most = contains(key, "batch") ? kLargestBatch : kMostThreads;
    const toml::node* value = table.get(key);
    if (value == nullptr) return std::nullopt;
    const std::int64_t number = value->value_exact<std::int64_t>().value_or(-1);
    if (number < least || number > most) {
      file_.reject(*value,
                   fmt::format("`{}` must be a whole number from {} to {}", key, least, most));
    }
    return static_cast<int>(number);
  }

  [[nodiscard]] std::optional<std::vector<int>> sizes(const toml::table& table,
                                                      const char* key) const {
    const toml::node* value = table.get(key);
    if (value == nullptr) return std::nullopt;
    const std::string rule = fmt::format("`{}` must be a list of sizes, such as [1, 8, 32]", key);
    if (!value->is_array()) file_.reject(*value, rule);
    std::vector<int> list;
    for (const toml::node& each : *value->as_array()) {
      const std::int64_t size = each.value_exact<std::int64_t>().value_or(0);
      if (size < 1 || size > kLargestBatch) file_.reject(each, rule);
      list.push_back(static_cast<int>(size));
    }
    return list;
  }

  template <class Enum>
  [[nodiscard]] std::optional<Enum> choice(const toml::table& table, const char* key,
                                           const char* choices) const {
    const toml::node* value = table.get(key);
    if (value == nullptr) return std::nullopt;
    const auto named = from_name<Enum>(file_.text(*value, key));
    if (!named) file_.reject(*value, fmt::format("`{}` must be {}", key, choices));
    return named;
  }

  /// Each value is a number, a list of numbers, or text as on the command line.
  template <class T>
  void read_sizes(const toml::table& table, const char* key, char separator,
                  T (*parse)(std::string_view), std::map<std::string, T>& sizes,
                  Section& section) const {
    if (!table.contains(key)) return;
    for (const auto& [name, value] : file_.table(*table.get(key), key)) {
      std::vector<std::string> parts;
      if (!value.is_array()) parts.push_back(scalar(value, name.str()));
      for (std::size_t i = 0; value.is_array() && i < value.as_array()->size(); ++i) {
        parts.push_back(scalar((*value.as_array())[i], name.str()));
      }
      const std::string text =
          parts.empty() ? "[]" : fmt::to_string(fmt::join(parts, std::string_view(&separator, 1)));
      sizes[std::string(name.str())] = checked(value, [&] { return parse(text); });
      section.places[std::string(name.str())] = place_of(value);
    }
  }

  fs::path path_;
  TomlFile file_;
  bool with_model_;
};

ModelConfig ModelConfig::load(const fs::path& file) {
  ModelConfig config;
  ConfigReader(file, false).add_to(config, false);
  return config;
}

ModelConfig ModelConfig::find(const Model& model) {
  constexpr const char* kName = "ortune.toml";
  if (const auto named = read_path("ORTUNE_CONFIG")) {
    return *named == "none" ? ModelConfig() : load(*named);
  }
  ModelConfig config;
  const fs::path project = find_project_file(kName);
  bool same = false;
  for (const fs::path& folder : ModelAccess::files(model).folders) {
    if (!is_file(folder / kName)) continue;
    std::error_code ignored;
    same = fs::equivalent(folder / kName, project, ignored);
    if (!same) ConfigReader(folder / kName, true).add_to(config, false);
    break;
  }
  // The project's file is also the model's own if it lies in the model's folder.
  if (is_file(project)) {
    ConfigReader(project, false).add_to(config, !same || model.modules().size() == 1);
  }
  return config;
}

}  // namespace ortune
