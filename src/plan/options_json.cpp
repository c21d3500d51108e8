#include "plan/options_json.h"

#include "plan/ranges.h"
#include "plan/recipe.h"

namespace ortune {
namespace {

/// Calls `visit` with the name and the place of each option that may be unset.
template <class Options, class Visit>
void for_each_optional(Options& options, Visit visit) {
  visit("fallback", options.fallback);
  visit("cache", options.cache);
  visit("goal", options.goal);
  auto& fixed = options.overrides;
  visit("threads", fixed.threads);
  visit("streams", fixed.streams);
  visit("spinning", fixed.spinning);
  visit("optimization", fixed.optimization);
  visit("arena", fixed.arena);
  visit("memory_pattern", fixed.memory_pattern);
  visit("batch", fixed.batch);
  visit("batch_tokens", fixed.batch_tokens);
  visit("buckets", fixed.buckets);
  visit("length_buckets", fixed.length_buckets);
  visit("assume_independent_rows", fixed.assume_independent_rows);
}

}  // namespace

Json to_message(const SessionOptions& options) {
  Json message{{"runtime", options.runtime},
               {"providers", options.providers},
               {"ranges", options.ranges},
               {"plan_file", options.plan_file.string()},
               {"use_saved_plan", options.use_saved_plan},
               {"accuracy", options.accuracy},
               {"lazy_buckets", options.lazy_buckets}};
  if (options.recipe) message["rewrites"] = options.recipe->rewrites;
  for_each_optional(options,
                    [&](const char* key, const auto& value) { message[key] = nullable(value); });
  return message;
}

SessionOptions session_options_from(const Json& message) {
  SessionOptions options{.runtime = message.at("runtime"),
                         .providers = message.at("providers"),
                         .ranges = message.at("ranges"),
                         .plan_file = message.at("plan_file").get<std::string>(),
                         .use_saved_plan = message.at("use_saved_plan"),
                         .accuracy = message.at("accuracy"),
                         .lazy_buckets = message.at("lazy_buckets")};
  if (message.contains("rewrites")) options.recipe = Recipe{message.at("rewrites")};
  for_each_optional(options, [&]<class T>(const char* key, std::optional<T>& value) {
    value = optional_member<T>(message, key);
  });
  return options;
}

}  // namespace ortune
