// The only place where the library takes its options from the environment.

#include <fmt/format.h>

#include "base/files.h"
#include "base/platform/system.h"
#include "base/strings.h"
#include "config/search.h"
#include "ortune/context.h"
#include "ortune/error.h"
#include "ortune/session_options.h"

namespace ortune {
namespace {

using platform::get_variable;

[[noreturn]] void reject_variable(std::string_view name, std::string_view value, std::string hint) {
  throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", name),
              fmt::format("its value is `{}`", value), std::move(hint));
}

bool read_switch(const char* name) {
  const std::string value = get_variable(name).value_or("0");
  const auto flag = parse_flag(value);
  if (!flag) reject_variable(name, value, "set it to 1 or 0");
  return *flag;
}

/// Follows huggingface_hub, which treats any unrecognised value as false.
bool read_hub_switch(const char* name) {
  return parse_flag(get_variable(name).value_or("")).value_or(false);
}

std::string read_token(const fs::path& hub_home) {
  if (read_hub_switch("HF_HUB_DISABLE_IMPLICIT_TOKEN")) return {};
  auto token = get_variable("HF_TOKEN");
  if (!token) token = get_variable("HUGGING_FACE_HUB_TOKEN");
  const fs::path file = read_path("HF_TOKEN_PATH").value_or(hub_home / "token");
  if (!token && is_file(file)) {
    try {
      token = read_text_file(file);
    } catch (const Error&) {
      return {};  // Another user's token in a shared cache.
    }
  }
  return std::string(trim(token.value_or("")));
}

HubOptions read_hub_options() {
  // huggingface_hub uses ~/.cache on every system.
  const fs::path cache = read_path("XDG_CACHE_HOME").value_or(platform::home_folder() / ".cache");
  const fs::path home = read_path("HF_HOME").value_or(cache / "huggingface");
  HubOptions hub;
  hub.endpoint = get_variable("HF_ENDPOINT").value_or(hub.endpoint);
  hub.token = read_token(home);
  hub.cache =
      read_path("HF_HUB_CACHE").value_or(read_path("HUGGINGFACE_HUB_CACHE").value_or(home / "hub"));
  hub.offline =
      read_hub_switch(get_variable("HF_HUB_OFFLINE") ? "HF_HUB_OFFLINE" : "TRANSFORMERS_OFFLINE");
  return hub;
}

fs::path find_lock_file() {
  if (const auto named = read_path("ORTUNE_LOCK")) return *named == "none" ? fs::path() : *named;
  return find_project_file("ortune.lock");
}

}  // namespace

ContextOptions ContextOptions::from_environment() {
  const fs::path cache = platform::cache_folder();
  ContextOptions options{
      .home = read_path("ORTUNE_HOME").value_or(cache.empty() ? cache : cache / "ortune"),
      .offline = read_switch("ORTUNE_OFFLINE"),
      .hub = read_hub_options(),
      .lock_file = find_lock_file()};
  if (const auto limit = get_variable("ORTUNE_CACHE_LIMIT")) {
    const auto bytes = parse_bytes(*limit);
    if (!bytes) {
      reject_variable("ORTUNE_CACHE_LIMIT", *limit, "set it to a size such as `500MB` or `2GiB`");
    }
    options.cache_limit = static_cast<std::uint64_t>(*bytes);
  }
  options.releases_url = get_variable("ORTUNE_RELEASES_URL").value_or(options.releases_url);
  return options;
}

Context::Context() : Context(ContextOptions::from_environment()) {}

SessionOptions SessionOptions::from_environment() {
  SessionOptions options;
  options.runtime = get_variable("ORTUNE_RUNTIME").value_or("");
  if (const auto providers = get_variable("ORTUNE_PROVIDER")) {
    // Spaces separate them, because commas belong to a provider's options.
    options.providers = split(*providers, ' ');
    std::erase(options.providers, "");
  }
  if (const auto threads = get_variable("ORTUNE_THREADS")) {
    options.overrides.threads = parse_integer<int>(trim(*threads));
    if (options.overrides.threads.value_or(0) < 1) {
      reject_variable("ORTUNE_THREADS", *threads, "set it to a whole number from 1 up");
    }
  }
  if (const auto plan = read_path("ORTUNE_PLAN")) {
    options.use_saved_plan = false;
    if (*plan != "none") options.plan_file = *plan;
  }
  return options;
}

}  // namespace ortune
