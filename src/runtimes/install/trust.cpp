#include "runtimes/install/trust.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/hash.h"
#include "base/strings.h"
#include "ortune/error.h"
#include "runtimes/catalogue.h"
#include "runtimes/install/obtain.h"
#include "store/store.h"

namespace ortune {
namespace {

/// Only downloads must match an earlier hash. The user may rebuild local files.
bool is_download(const RuntimeBuild& build) {
  return is_official(build) || build.source == RuntimeSource::url;
}

/// The file with the first download's hash. It survives removing and reinstalling the build.
fs::path record_of(const Context& context, const RuntimeBuild& build) {
  return store_root(context) / "trusted" / Hasher().add(build.origin).hex();
}

}  // namespace

void check_hash(const Context& context, const InstallRequest& request, const std::string& actual,
                Installed& staged) {
  RuntimeBuild& build = staged.build;
  if (!build.sha256.empty() && build.sha256 != actual) {
    const bool local = !request.location.empty() && !contains(request.location, "://");
    std::string hint = "run again; if it repeats, a mirror or proxy is changing the file";
    if (local || !is_download(build)) {
      hint = "copy the file again; a build of your own needs a name of its own, and a new pin";
    }
    throw Error(
        ErrorCode::integrity,
        fmt::format("`{}` is not the {} that {}", build.origin, label_of(build),
                    staged.trust == Trust::catalogue ? "the catalogue lists" : "was asked for"),
        fmt::format("its SHA-256 is {}, not {}", actual, build.sha256), hint);
  }
  build.sha256 = actual;
  // Recognise an official wheel by its hash, even if the file was renamed.
  for (const CatalogueEntry& entry : catalogue()) {
    if (entry.sha256 != actual || entry.platform != build.platform ||
        entry.flavour != build.flavour ||
        !RuntimeSpec{.version = build.version}.matches(entry.build())) {
      continue;
    }
    const std::vector<std::string> capabilities = build.compute_capabilities;
    build = entry.build();
    build.compute_capabilities = capabilities;
    staged.trust = Trust::catalogue;
  }
  context.log(LogLevel::debug, fmt::format("`{}` has the SHA-256 {}", build.origin, actual));
}

void check_first_use(const Context& context, const InstallRequest& request,
                     const Installed& staged) {
  const RuntimeBuild& build = staged.build;
  if (staged.trust != Trust::first_use || !is_download(build) || request.force) return;
  const fs::path record = record_of(context, build);
  const std::string earlier =
      is_file(record) ? read_file(record).substr(0, build.sha256.size()) : build.sha256;
  if (earlier == build.sha256) return;
  throw Error(ErrorCode::integrity,
              fmt::format("`{}` has changed since it was first fetched", build.origin),
              fmt::format("its SHA-256 is {}, and was {}", build.sha256, earlier),
              "if you know why, pass `--force` to trust the new one");
}

void record_first_use(const Context& context, const RuntimeBuild& build) {
  if (is_download(build)) {
    const fs::path record = record_of(context, build);
    make_folder(record.parent_path());
    write_file(record, fmt::format("{}  {}\n", build.sha256, build.origin));
  }
  context.log(
      is_download(build) ? LogLevel::warning : LogLevel::info,
      fmt::format(
          "the catalogue has no hash for this {}, so {} is trusted on first use, and recorded",
          build.id(), build.sha256));
}

}  // namespace ortune
