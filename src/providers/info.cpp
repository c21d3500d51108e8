#include <fmt/format.h>

#include "base/names.h"
#include "base/strings.h"
#include "ortune/providers.h"
#include "providers/choice.h"

namespace ortune {
namespace {

ProviderInfo info_of(const ProviderSpec& spec) {
  ProviderInfo info{std::string(spec.name), std::string(spec.title), std::string(spec.ort_name),
                    words_of(spec.systems), words_of(spec.flavours)};
  info.recipe = words_of(spec.recipe);
  for (const OptionSpec& option : spec.options) {
    info.options.push_back(
        {.key = std::string(option.key),
         .type =
             std::string(name_at(option.type.kind, {"flag", "integer", "bytes", "choice", "text"})),
         .values = describe(option.type),
         .default_value = std::string(option.value),
         .help = std::string(option.help),
         .since = fmt::format("1.{}", option.since),
         .lossy = option.lossy,
         .tuning = option.tuning.empty() ? std::vector<std::string>() : split(option.tuning, '|')});
  }
  return info;
}

}  // namespace

std::vector<ProviderInfo> provider_infos() {
  std::vector<ProviderInfo> infos;
  for (const ProviderSpec* spec : all_providers()) infos.push_back(info_of(*spec));
  return infos;
}

ProviderInfo provider_info(std::string_view provider) {
  return info_of(find_provider(provider.substr(0, provider.find(':'))));
}

}  // namespace ortune
