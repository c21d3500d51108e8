// Reads `ortune.toml`.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "base/files.h"
#include "base/json.h"
#include "base/setting_limits.h"
#include "base/strings.h"
#include "base/toml_file.h"
#include "config/search.h"
#include "config/section.h"
#include "config/served.h"
#include "models/model_files.h"
#include "ortune/batcher.h"
#include "plan/option_tables.h"
#include "providers/choice.h"
#include "schema/table.h"
#include "tasks/list.h"

namespace ortune {
namespace {

/// What JSON lacks, such as a date or NaN, becomes a value that fits no option.
Json json_of(const toml::node& node) {
  if (const toml::table* table = node.as_table()) {
    Json object = Json::object();
    for (const auto& [key, value] : *table) object[std::string(key.str())] = json_of(value);
    return object;
  }
  if (const toml::array* array = node.as_array()) {
    Json list = Json::array();
    for (const toml::node& each : *array) list.push_back(json_of(each));
    return list;
  }
  if (const auto* flag = node.as_boolean()) return flag->get();
  if (const auto* integer = node.as_integer()) return integer->get();
  if (const auto* text = node.as_string()) return text->get();
  const double number = node.value_exact<double>().value_or(NAN);
  return std::isfinite(number) ? Json(number) : Json(Json::value_t::discarded);
}

constexpr const char* kConfigName = "ortune.toml";

/// What a `[serve.NAME]` table may say about its model's queue.
const Schema& queue_schema() {
  static const BatcherOptions o;
  static const Schema schema("Queue", &o,
                             {option(o.max_batch, {.name = "max_batch", .least = 1}),
                              option(o.max_queue, {.name = "max_queue", .least = 1}),
                              option(o.max_wait, {.name = "max_wait"})});
  return schema;
}

class ConfigReader {
 public:
  /// A file that came `with_model` is untrusted, so it may name no library to load or path to
  /// write.
  ConfigReader(const fs::path& path, bool with_model)
      : path_(path),
        file_(path, ErrorCode::invalid_config, "correct that line; docs/options.md lists the keys"),
        with_model_(with_model) {}

  /// Returns the models that the file lists for the server.
  std::vector<ServedModel> add_to(ModelConfig& config, bool any_model) const {
    const toml::table& root = file_.root();
    check_format(root);
    add_model(config, root, {.any_model = any_model}, {kFormatKey, "models", "modules", "serve"});
    if (root.contains("models")) {
      for (const auto& [key, table] : file_.table(*root.get("models"), "models")) {
        const std::string name(key.str());
        if (name.empty()) file_.reject(table, "a model needs a name");
        add_model(config, file_.table(table, name), {.model = source_of(name)}, {"modules"});
      }
    }
    std::vector<ServedModel> served;
    // A model cannot choose what is served beside it, or under which options.
    if (with_model_ || !root.contains("serve")) return served;
    for (const auto& [name, table] : file_.table(*root.get("serve"), "serve")) {
      served.push_back(add_served(config, std::string(name.str()), file_.table(table, name.str())));
    }
    return served;
  }

 private:
  using Section = ConfigAccess::Section;
  using Keys = std::vector<std::string_view>;

  static constexpr const char* kFormatKey = "ortune_config";
  static constexpr int kFormat = 1;

  /// A file without the key has format 1. A newer format is reported before any unknown key.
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

  /// Calls `parse`, and reports its error at the line of `value`.
  template <class Parse>
  [[nodiscard]] auto checked(const toml::node& value, Parse parse) const {
    try {
      return parse();
    } catch (const Error& error) {
      if (error.code() != ErrorCode::invalid_argument) throw;
      file_.reject(value, fmt::format("{}: {}", error.message(), error.cause()), error.hint());
    }
  }

  [[nodiscard]] std::string beside_file(const std::string& name) const {
    return (fs::absolute(path_).parent_path() / name).string();
  }

  [[nodiscard]] std::string source_of(const std::string& name) const {
    return name.starts_with("hf:") ? name : beside_file(name);
  }

  ServedModel add_served(ModelConfig& config, const std::string& name,
                         const toml::table& table) const {
    if (name.empty() || name.find_first_not_of(kNameCharacters) != std::string::npos) {
      file_.reject(table,
                   "a served model's name must consist of letters, digits, `-`, `_` and `.`");
    }
    const auto text = [&](const char* key) {
      return table.contains(key) ? file_.text(*table.get(key), key) : "";
    };
    if (text("model").empty()) {
      file_.reject(table, fmt::format("`serve.{}` has no `model`", name),
                   "set it to a path, or to `hf:owner/name`");
    }
    ServedModel served{name, source_of(text("model")), {text("file"), text("module")}};
    Section scope{.served = name};
    Keys keys{"model", "file", "module", "modules"};
    for (const OptionField& field : queue_schema().fields) {
      keys.push_back(field.name);
      const toml::node* node = table.get(field.name);
      if (node != nullptr) {
        served.queue = served.queue.with(field.name, value_of(field, *node, scope));
      }
    }
    add_model(config, table, scope, keys);
    return served;
  }

  /// Adds `table` and its `modules`. It may have `other_keys` besides options.
  void add_model(ModelConfig& config, const toml::table& table, Section scope,
                 const Keys& other_keys) const {
    ConfigAccess::add(config, section(table, scope, other_keys));
    if (!table.contains("modules")) return;
    for (const auto& [name, module] : file_.table(*table.get("modules"), "modules")) {
      if (name.empty()) file_.reject(module, "a module needs a name");
      scope.module = name.str();
      ConfigAccess::add(config, section(file_.table(module, name.str()), scope, {}));
    }
  }

  [[nodiscard]] Section section(const toml::table& table, Section section, Keys keys) const {
    section.places[""] = place_of(table);
    ConfigValues& values = section.values;
    const auto read = [&](const Schema& schema, OptionValues& into) {
      for (const OptionField& field : schema.fields) {
        if (!field.is(mark::kToml) || std::ranges::count(keys, field.toml_name()) > 0) continue;
        keys.push_back(field.toml_name());
        const toml::node* node = table.get(field.toml_name());
        if (node != nullptr) into = into.with(field.name, value_of(field, *node, section));
      }
    };
    read(schema_of<SessionOptions>(), values.session);
    for (const TaskSpec* task : all_tasks()) read(*task->options, values.task_defaults);
    keys.emplace_back("task");
    file_.allow_only(table, keys);
    if (const toml::node* task = table.get("task")) {
      values.task = checked(*task, [&] { return task_named(file_.text(*task, "task")).name; });
    }
    const auto fixed = values.session.as<Overrides>();
    if (fixed.streams.value_or(0) > fixed.threads.value_or(kMostThreads)) {
      file_.reject(*table.get("streams"), "there are more streams than threads");
    }
    return section;
  }

  [[nodiscard]] OptionValue value_of(const OptionField& field, const toml::node& node,
                                     Section& section) const {
    // These can name a library to load, so they depend on where the file is from.
    if (field.name == "runtime") return runtime(node);
    if (field.name == "plan") return plan(node);
    if (field.name == "vad") return detector(node);
    if (field.kind == OptionKind::providers) return providers(node);

    const auto converted = [&](const toml::node& where, const Json& json) {
      return checked(where,
                     [&] { return OptionValues::from_json({{field.name, json}}).get(field); });
    };
    if (schema_of<ShapeRanges>().find(field.name) != nullptr) {
      for (const auto& [name, sizes] : file_.table(node, field.name)) {
        // One at a time, so that a mistake is reported at its own line.
        std::ignore = converted(sizes, {{name.str(), json_of(sizes)}});
        section.places[std::string(name.str())] = place_of(sizes);
      }
    }
    OptionValue value = converted(node, json_of(node));
    if (!field.in_range(value)) {
      file_.reject(node, fmt::format("`{}` must be {}", field.name, field.expected()));
    }
    return value;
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
    return beside_file(name);
  }

  [[nodiscard]] std::string plan(const toml::node& value) const {
    std::string name = file_.text(value, "plan");
    if (name == "none") return name;
    if (with_model_) reject_untrusted(value, "a plan, which can name any provider");
    std::string path = beside_file(name);
    if (!is_file(path)) file_.reject(value, fmt::format("there is no file `{}`", path));
    return path;
  }

  [[nodiscard]] std::string detector(const toml::node& value) const {
    std::string name = file_.text(value, "vad");
    if (name == "none") return name;
    if (with_model_) reject_untrusted(value, "the file of a voice detector");
    if (is_file(beside_file(name))) name = beside_file(name);
    return name;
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

  fs::path path_;
  TomlFile file_;
  bool with_model_;
};

}  // namespace

ModelConfig ModelConfig::load(const fs::path& file) {
  ModelConfig config;
  ConfigReader(file, false).add_to(config, false);
  return config;
}

std::vector<ServedModel> served_models(const fs::path& file) {
  const auto named = file.empty() ? read_path("ORTUNE_CONFIG") : file;
  const fs::path path = named ? *named : find_project_file(kConfigName);
  if (named ? path == "none" : !is_file(path)) return {};
  ModelConfig unused;
  return ConfigReader(path, false).add_to(unused, false);
}

ModelConfig ModelConfig::find(const Model& model) {
  if (const auto named = read_path("ORTUNE_CONFIG")) {
    return *named == "none" ? ModelConfig() : load(*named);
  }
  ModelConfig config;
  const fs::path project = find_project_file(kConfigName);
  bool same = false;
  for (const fs::path& folder : ModelAccess::files(model).folders) {
    if (!is_file(folder / kConfigName)) continue;
    std::error_code ignored;
    same = fs::equivalent(folder / kConfigName, project, ignored);
    if (!same) ConfigReader(folder / kConfigName, true).add_to(config, false);
    break;
  }
  // The project's file is also the model's own if it lies in the model's folder.
  if (is_file(project)) {
    ConfigReader(project, false).add_to(config, !same || model.modules().size() == 1);
  }
  return config;
}

}  // namespace ortune
