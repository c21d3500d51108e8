#include "plan/settings_json.h"

#include <fmt/format.h>

namespace ortune {
namespace {

int count_member(const Json& object, const char* key) {
  const Json& value = object.at(key);
  if (!value.is_number_integer() || value < 0 || value > std::numeric_limits<int>::max()) {
    reject_json(fmt::format("`{}` must be a whole number from 0 up", key));
  }
  return value;
}

}  // namespace

void to_json(Json& json, const Settings& settings) {
  json = {{"threads", settings.threads},   {"streams", settings.streams},
          {"spinning", settings.spinning}, {"optimization", to_string(settings.optimization)},
          {"arena", settings.arena},       {"memory_pattern", settings.memory_pattern},
          {"batch", settings.batch},       {"batch_tokens", settings.batch_tokens}};
  if (!settings.buckets.empty()) json["buckets"] = settings.buckets;
  if (!settings.length_buckets.empty()) json["length_buckets"] = settings.length_buckets;
  if (settings.assume_independent_rows) json["assume_independent_rows"] = true;
}

void from_json(const Json& json, Settings& settings) {
  settings = {.threads = count_member(json, "threads"),
              .streams = count_member(json, "streams"),
              .spinning = json.at("spinning"),
              .optimization = enum_member<Optimization>(json, "optimization"),
              .arena = json.at("arena"),
              .memory_pattern = json.at("memory_pattern"),
              .batch = count_member(json, "batch"),
              .batch_tokens = count_member(json, "batch_tokens"),
              .buckets = json.value("buckets", std::vector<int>()),
              .length_buckets = json.value("length_buckets", std::vector<int>()),
              .assume_independent_rows = json.value("assume_independent_rows", false)};
}

}  // namespace ortune
