#include <fmt/format.h>

#include "base/clock.h"
#include "base/files.h"
#include "ortune/error.h"
#include "store/fetch/checksum.h"
#include "store/fetch/fetch.h"
#include "store/fetch/http.h"
#include "store/store.h"

namespace ortune {
namespace {

std::string hash_like(const std::string& expected, const fs::path& path) {
  constexpr std::size_t kSha256Digits = 64;
  return expected.size() == kSha256Digits ? sha256_of(path) : git_blob_hash_of(path);
}

bool has_content(const FileRequest& request, const fs::path& path) try {
  return size_of_file(path) == request.size && hash_like(request.hash, path) == request.hash;
} catch (const Error& error) {
  if (error.code() == ErrorCode::internal) throw;
  return false;  // Unreadable; a download still works.
}

/// Copies rather than links: a link would let either cache damage the other.
bool copy_local(const FileRequest& request, const fs::path& partial) {
  for (const std::string& copy : request.copies) {
    if (!has_content(request, copy)) continue;
    const auto file = platform::File::append(partial);
    file.truncate();
    for_each_chunk(copy, [&](std::string_view chunk) { file.write(chunk); });
    file.sync();
    return true;
  }
  return false;
}

[[noreturn]] void reject(const FileRequest& request, const fs::path& partial, std::string cause) {
  discard(partial);
  throw Error(ErrorCode::integrity, fmt::format("the download of {} is damaged", request.label),
              std::move(cause), "run again; if it repeats, a proxy or mirror is changing the file");
}

/// Downloads the rest of `partial`. If the request has no hash, its size is unknown too.
int resume_download(const Context& context, const FileRequest& request, const fs::path& partial) {
  const bool sized = !request.hash.empty();
  const auto file = platform::File::append(partial);
  Progress progress{.label = request.label,
                    .unit = Progress::Unit::bytes,
                    .done = file.size(),
                    .total = request.size};
  if (sized && progress.done >= request.size) return kHttpOk;
  Stopwatch since_report;
  HttpBody body{.size = [&] { return progress.done; }};
  body.clear = [&] {
    file.truncate();
    progress.done = 0;
  };
  body.append = [&](std::string_view chunk) {
    progress.done += chunk.size();
    if (sized && progress.done > request.size) {
      reject(request, partial, fmt::format("it is longer than {} bytes", request.size));
    }
    file.write(chunk);
    if (since_report.seconds() < 0.05) return;
    context.report(progress);
    since_report = {};
  };
  const int status = http_get(context, request.url, request.token, body).status;
  file.sync();
  progress.finished = true;
  if (status == kHttpOk) context.report(progress);
  return status;
}

int download(const Context& context, const FileRequest& request, const fs::path& partial) {
  // An earlier run may have left a damaged prefix, so after a mismatch, retry once from the start.
  for (bool last = false;; last = true) {
    if (const int status = resume_download(context, request, partial); status != kHttpOk) {
      return status;
    }
    const std::string actual = hash_like(request.hash, partial);
    if (actual == request.hash) return kHttpOk;
    if (last) {
      reject(request, partial, fmt::format("its hash is {}, not {}", actual, request.hash));
    }
    platform::File::append(partial).truncate();
  }
}

TextResponse fetch_part(const Context& context, const TextRequest& request) {
  struct RangeComplete : std::exception {};
  std::string text;
  std::uint64_t position = request.offset;
  HttpBody body{.size = [&] { return position; }};
  body.clear = [&] {
    text.clear();
    position = 0;
  };
  body.append = [&](std::string_view chunk) {
    const std::uint64_t early = request.offset - std::min(position, request.offset);
    position += chunk.size();
    if (early >= chunk.size()) return;
    text += chunk.substr(early, request.length - text.size());
    if (text.size() == request.length) throw RangeComplete();
  };
  try {
    TextResponse response = http_get(context, request.url, request.token, body);
    response.body = std::move(text);
    return response;
  } catch (const RangeComplete&) {
    return {.status = kHttpOk, .body = std::move(text)};
  }
}

}  // namespace

TextResponse fetch_text(const Context& context, const TextRequest& request) {
  if (request.length > 0) return fetch_part(context, request);
  constexpr std::size_t kLimit = std::size_t{64} << 20U;
  std::string text;
  HttpBody body{.clear = [] {}};
  // A generated page cannot be resumed. Reporting a size of 0 makes a retry start again.
  body.size = [&] {
    text.clear();
    return std::uint64_t{0};
  };
  body.append = [&](std::string_view chunk) {
    text += chunk;
    if (text.size() <= kLimit) return;
    throw Error(ErrorCode::network, "the server's answer is too long", "it is over 64 MB",
                "check HF_ENDPOINT");
  };
  TextResponse response = http_get(context, request.url, request.token, body);
  response.body = std::move(text);
  return response;
}

int fetch_unknown(const Context& context, const std::string& url, const fs::path& file,
                  const std::string& label) {
  return resume_download(context, {.url = url, .label = label}, file);
}

bool is_in_place(const FileRequest& request) { return has_content(request, request.destination); }

int fetch_file(const Context& context, const FileRequest& request) {
  const fs::path destination = request.destination;
  const auto lock = lock_path(context, destination);
  if (is_in_place(request)) return kHttpOk;

  const fs::path partial = hidden_sibling(destination, ".partial");
  const int status = copy_local(request, partial) ? kHttpOk : download(context, request, partial);
  if (status == kHttpOk) move_path(partial, destination);
  return status;
}

}  // namespace ortune
