#include "runtimes/install/install.h"

#include <fmt/format.h>

#include "base/files.h"
#include "base/named.h"
#include "base/platform/system.h"
#include "ortune/error.h"
#include "runtimes/binary/binary.h"
#include "runtimes/install/gather.h"
#include "runtimes/install/identify.h"
#include "runtimes/install/obtain.h"
#include "runtimes/install/trust.h"
#include "runtimes/lease.h"
#include "store/fetch/checksum.h"
#include "store/store.h"

namespace ortune {
namespace {

bool is_undamaged(const Context& context, const Installed& installed) {
  return !installed.damage && check_hashes(context, installed).empty();
}

/// Whether the installed build satisfies the request, as far as can be told without a download.
bool satisfies(const Installed& installed, const InstallRequest& request) {
  const RuntimeBuild& wanted = request.build;
  if (!wanted.compute_capabilities.empty() &&
      wanted.compute_capabilities != installed.build.compute_capabilities) {
    return false;
  }
  if (!wanted.sha256.empty() && wanted.sha256 == installed.build.sha256) return true;
  if (request.force || !is_official(wanted) || !is_official(installed.build)) return false;
  return request.any_source ? request.trust != Trust::given
                            : wanted.sha256.empty() && wanted.source == installed.build.source;
}

/// Returns whether the store changed.
bool commit(const Context& context, const Installed& staged, bool replace) {
  const fs::path folder = folder_of(context, staged.build);
  const auto lock = lock_path(context, folder);
  const auto earlier =
      read_installed(folder, is_file(folder / kRemovedManifest) ? kRemovedManifest : kManifest);
  const bool removed = !is_file(folder / kManifest);
  const bool same =
      !earlier || earlier->build.sha256.empty() || earlier->build.sha256 == staged.build.sha256;
  const std::string failure = fmt::format("cannot install {}", staged.build.id());
  if (!same && !removed && !replace) {
    throw Error(
        ErrorCode::integrity, failure,
        fmt::format("the store has another build of that name, from `{}`", earlier->build.origin),
        "give this one a name of its own, or pass `--force` to replace that one");
  }
  if (earlier && same && !removed && Json(earlier->build) == Json(staged.build) &&
      is_undamaged(context, *earlier)) {
    return false;
  }
  if (const auto unused = try_evict(folder)) {
    if (is_folder(folder)) move_path(folder, staged.folder.parent_path() / "earlier");
    move_path(staged.folder, folder);
    return true;
  }
  if (!same) {
    throw Error(ErrorCode::io, failure, "a running process uses another build of that name",
                "stop it first, or give this one a name of its own");
  }
  // The build is in use, so replace it file by file. Open files stay valid, and new ones are equal.
  make_folder(folder);
  for (const fs::path& file : list_folder(staged.folder)) {
    if (file.filename() != kManifest) move_path(file, folder / file.filename());
  }
  move_path(staged.folder / kManifest, folder / kManifest);
  for (const fs::path& file : list_folder(folder)) {
    if (file.filename() != kManifest &&
        find_named(staged.files, file.filename().string()) == nullptr) {
      discard(file);
    }
  }
  return true;
}

}  // namespace

Json install_build(const Context& context, const InstallRequest& request) {
  const fs::path folder = folder_of(context, request.build);
  const auto is_there = [&]() -> Json {
    const auto lease = is_folder(folder) ? take_lease(context, folder) : platform::File();
    const auto installed = request.build.version.empty() ? std::nullopt : read_installed(folder);
    if (!installed || !satisfies(*installed, request) || !is_undamaged(context, *installed)) {
      return {};
    }
    return {{"build", installed->build}, {"changed", false}};
  };
  // Check before locking, so that an installed build also works in a read-only store.
  if (Json reply = is_there(); !reply.is_null()) return reply;
  sweep(context, request.build.platform);
  const auto lock = lock_path(context, staging_folder(folder), request.build.id());
  if (Json reply = is_there(); !reply.is_null()) return reply;

  const ScratchFolder staging(staging_folder(folder));
  const Obtained obtained = obtain(context, request, staging.path());
  Installed staged{
      .build = obtained.build, .trust = obtained.trust, .folder = staging.path() / "files"};
  make_folder(staged.folder);
  if (is_archive(obtained.path)) {
    check_hash(context, request, sha256_of(obtained.path), staged);
    gather_archive(context, obtained.path, staged);
  } else {
    gather_folder(context, obtained.path, staged);
    check_hash(context, request, listing_hash(staged), staged);
  }
  // Before identify(), which loads the library.
  check_first_use(context, request, staged);
  identify(staged);
  write_manifest(staged, staged.folder);
  const bool changed = commit(context, staged, request.replace);
  if (staged.trust == Trust::first_use) record_first_use(context, staged.build);
  return {{"build", staged.build}, {"changed", changed}};
}

std::vector<FileProblem> check_hashes(const Context& context, const Installed& installed) {
  std::vector<FileProblem> problems;
  for (const StoredFile& file : installed.files) {
    context.throw_if_cancelled();
    const fs::path path = installed.content() / file.name;
    try {
      const std::string actual = sha256_of(path);
      if (actual != file.sha256) {
        problems.push_back({path, fmt::format("its SHA-256 is {}, not {}", actual, file.sha256)});
      }
    } catch (const Error& error) {
      problems.push_back(
          {path, error.code() == ErrorCode::not_found ? "it is missing" : error.cause()});
    }
  }
  for (const fs::path& file : list_folder(installed.folder)) {
    const std::string name = file.filename().string();
    if (is_library_name(name) && find_named(installed.files, name) == nullptr) {
      problems.push_back({file, "it is not part of this build"});
    }
  }
  return problems;
}

}  // namespace ortune
