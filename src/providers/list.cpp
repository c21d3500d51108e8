#include "providers/list.h"

#include <fmt/format.h>

#include <array>

#include "base/strings.h"
#include "base/suggest.h"
#include "ortune/error.h"

namespace ortune {

std::span<const ProviderSpec* const> all_providers() {
  static constexpr std::array kAll{
      &kCpu,      &kCuda, &kTensorRt, &kTensorRtRtx, &kCoreMl,  &kDirectMl, &kOpenVino, &kWebGpu,
      &kMiGraphX, &kCann, &kQnn,      &kOneDnn,      &kXnnpack, &kNnapi,    &kArmNn,    &kPlugin};
  return kAll;
}

const ProviderSpec& find_provider(std::string_view name) {
  const std::string lower = ascii_lower(name);
  std::vector<std::string> names;
  for (const ProviderSpec* provider : all_providers()) {
    const std::string theirs = ascii_lower(provider->ort_name);
    if (!lower.empty() &&
        (lower == provider->name || lower == theirs || lower + "executionprovider" == theirs)) {
      return *provider;
    }
    names.emplace_back(provider->name);
  }
  throw Error(ErrorCode::invalid_argument, fmt::format("there is no provider `{}`", name),
              "a provider is written NAME or NAME:KEY=VALUE,KEY=VALUE", suggest(name, names));
}

std::string provider_named(std::string_view ort_name) {
  for (const ProviderSpec* provider : all_providers()) {
    if (provider != &kPlugin && ort_name.starts_with(provider->ort_name)) {
      return std::string(provider->name);
    }
  }
  return std::string(ort_name);
}

bool runs_on(const ProviderSpec& provider, std::string_view platform) {
  return contains(provider.systems, platform.substr(0, platform.find('-')));
}

std::vector<std::string> words_of(std::string_view list) {
  return list.empty() ? std::vector<std::string>() : split(list, ' ');
}

}  // namespace ortune
