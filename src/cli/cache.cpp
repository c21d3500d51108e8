#include "ortune/cache.h"

#include <fmt/format.h>

#include <chrono>

#include "cli/common_flags.h"
#include "cli/documents.h"
#include "cli/text.h"

namespace ortune::cli {
namespace {

Json entry_document(const CacheEntry& entry) {
  return Object()
      .add("path", entry.path)
      .ORTUNE_OR_NULL(entry, model, runtime)
      .ORTUNE_ADD(entry, providers, bytes, used_at_ms);
}

std::uint64_t total_of(const std::vector<CacheEntry>& entries) {
  std::uint64_t total = 0;
  for (const CacheEntry& entry : entries) total += entry.bytes;
  return total;
}

std::string age_of(const CacheEntry& entry) {
  using std::chrono::minutes;
  const auto age = std::chrono::system_clock::now().time_since_epoch() -
                   std::chrono::milliseconds(entry.used_at_ms);
  if (age < minutes(120)) {
    return fmt::format("{} min ago", std::max<std::int64_t>(0, age / minutes(1)));
  }
  return age < std::chrono::days(2) ? fmt::format("{} h ago", age / minutes(60))
                                    : fmt::format("{} days ago", age / std::chrono::days(1));
}

Outcome report_removal(const Invocation& call, const std::vector<CacheEntry>& removed) {
  const std::uint64_t freed = total_of(removed);
  const std::uint64_t left = total_of(list_cache(call.context));
  call.print_result(
      {{"removed", list_of(removed, entry_document)}, {"freed", freed}, {"bytes", left}},
      fmt::format("freed {}; {} is left\n", format_bytes(freed), format_bytes(left)));
  return Outcome::done;
}

Outcome cache_list_command(const Invocation& call) {
  const std::vector<CacheEntry> entries = list_cache(call.context);
  const std::uint64_t total = total_of(entries);
  const std::uint64_t limit = call.context.options().cache_limit;
  Rows rows;
  for (const CacheEntry& entry : entries) {
    rows.push_back({entry.model, join(entry.providers, " + "), entry.runtime,
                    format_bytes(entry.bytes), age_of(entry)});
  }
  call.print_result(
      {{"entries", list_of(entries, entry_document)}, {"bytes", total}, {"limit", limit}},
      fmt::format("{}{} of at most {}\n", format_table(rows, "lllrl"), format_bytes(total),
                  format_bytes(limit)));
  return Outcome::done;
}

Outcome cache_prune_command(const Invocation& call, const std::optional<std::uint64_t>& max_size) {
  return report_removal(
      call, prune_cache(call.context, max_size.value_or(call.context.options().cache_limit)));
}

Outcome cache_clear_command(const Invocation& call) {
  return report_removal(call, clear_cache(call.context));
}

}  // namespace

void add_cache(const Flags& program, Arguments& args) {
  const Flags cache =
      program.command("cache", "List and prune compiled graphs and convert's packages");
  add_command(cache, args, {"list", "Show the entries, the last used first", cache_list_command});
  const WithFlags max_size(cache_prune_command);
  add_command(cache, args, {"prune", "Remove the oldest entries until the rest fit", max_size})
      .value(
          "--max-size", "SIZE",
          [max_size](const std::string& text) { *max_size = parse_size(text); },
          "Default: ORTUNE_CACHE_LIMIT, else 10GB");
  add_command(
      cache, args,
      {"clear", "Remove all entries; plans, models and runtimes stay", cache_clear_command});
}

}  // namespace ortune::cli
