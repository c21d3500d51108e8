#include "models/hub_source.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "base/files.h"
#include "base/strings.h"
#include "graph/document.h"
#include "models/layout.h"
#include "models/safetensors.h"
#include "ortune/error.h"

namespace ortune {
namespace {

constexpr const char* kSourceNote = "source";  // Holds the name of the source, once it is verified.
constexpr const char* kSafetensors = "model.safetensors";

Error unknown_settings(ErrorCode code, const HubId& id, std::string cause, std::string remedy) {
  return {code, fmt::format("cannot tell the settings of `{}`", id.name()), std::move(cause),
          std::move(remedy)};
}

/// A source that throws `error` only when it is needed.
SourceModel deferred_failure(const Error& error) {
  return {.find = [error](bool) -> SourceModel { throw Error(error); }};
}

/// A short hash is a commit too.
bool names_a_commit(const HubId& id, const HubSnapshot& snapshot) {
  constexpr std::size_t kShortestHash = 5;
  return id.revision.size() >= kShortestHash && snapshot.listing().commit.starts_with(id.revision);
}

/// A settings file that the repository may have but the Hugging Face cache lacks; empty if none.
std::string uncached_settings(const HubSnapshot& snapshot) {
  if (!snapshot.is_partial()) return {};
  std::vector<std::string> names{"tokenizer_config.json"};
  names.insert(names.end(), kSentenceFiles.begin(), kSentenceFiles.end());
  for (const std::string& name : module_files(snapshot.folder())) {
    if (!contains(name, "Normalize")) names.push_back(name);  // That module has no files.
  }
  const auto found = std::ranges::find_if(
      names, [&](const std::string& name) { return snapshot.may_exist_uncached(name); });
  return found == names.end() ? "" : *found;
}

SourceModel fetch_settings(const std::string& name, HubSnapshot& snapshot) {
  snapshot.fetch_sentence_files("");
  snapshot.fetch_if_listed("tokenizer_config.json");
  for (const std::string_view file : kModelFiles) {
    if (file != "tokenizer.json") snapshot.fetch_newer_file(file);
  }
  if (const std::string file = uncached_settings(snapshot); !file.empty()) {
    throw Error(ErrorCode::network, fmt::format("cannot fetch `hf:{}`", name), not_cached(file),
                "run once online");
  }
  snapshot.pin();
  return {.name = name, .folder = snapshot.folder()};
}

[[noreturn]] void throw_unpinned(const HubId& id, const std::string& source,
                                 const std::string& commit) {
  const HubId pinned{id.repository, id.revision, HubId{source, commit}.name()};
  throw unknown_settings(
      ErrorCode::invalid_argument, id,
      fmt::format("they come from its source `{}`, which that commit does not pin", source),
      fmt::format("pin both, as `{}`", pinned.name()));
}

/// The repositories that an export names as its origin.
std::vector<std::string> candidates_for(const HubId& id, const HubListing& listing,
                                        const ModelFiles& files) {
  // In a repository with original weights, the name refers to a base model, not to a source.
  for (const std::string own : {kSafetensors, "pytorch_model.bin"}) {
    if (listing.files.contains(own) || listing.files.contains(own + ".index.json")) return {};
  }
  std::vector<std::string> names;
  try {
    const Json config = parse_json(files.read("config.json").value_or("{}"));
    names.push_back(optional_member<std::string>(config, "_name_or_path").value_or(""));
  } catch (const Json::exception&) {
    names.clear();  // The code that needs config.json reports the error.
  }
  if (std::ranges::count(names, listing.base_model) == 0) names.push_back(listing.base_model);
  std::erase_if(names, [&](const std::string& name) {
    return !is_repository_id(name) || name == id.repository;
  });
  return names;
}

bool holds_values(const Tensor& stored, const Tensor& wanted) {
  const bool is_half = stored.type() == DataType::float16 || stored.type() == DataType::bfloat16;
  if (stored.size() != wanted.size() || (!is_half && stored.type() != DataType::float32)) {
    return false;
  }
  // The tolerance is one unit in the last place of the stored type.
  const int half_bits = stored.type() == DataType::float16 ? 10 : 7;
  const int bits = is_half ? half_bits : 23;
  const std::vector<double> found = stored.to_doubles();
  const std::vector<double> values = wanted.to_doubles();
  // Some normalisation layers scale by 1 + weight, and exporters fold the 1 into the weight.
  return std::ranges::any_of(std::array{0.0, 1.0}, [&](double added) {
    return std::ranges::equal(found, values, [&](double have, double want) {
      return std::abs(have - (want + added)) <= std::ldexp(std::abs(have), -bits) + 1e-7;
    });
  });
}

/// Whether a graph was exported from the model in a safetensors file. It compares a few
/// normalisation weights, which training changes but exporting and quantising do not. Returns
/// nullopt if the file has none.
std::optional<bool> has_weights_of(const fs::path& graph, const ReadPart& safetensors) {
  const Safetensors file(safetensors, "the source's weights");
  std::vector<std::string> names = file.vectors();
  std::erase_if(names, [](const std::string& name) {
    const std::string lower = ascii_lower(name);
    return !contains(lower, "norm") && !contains(lower, ".ln");
  });
  if (names.empty()) return std::nullopt;
  const Document document = Document::load(graph);
  // The first and the last may belong to a head that the export leaves out.
  const std::set<std::size_t> picked{names.size() / 3, names.size() / 2, names.size() * 2 / 3};
  return std::ranges::all_of(picked, [&](std::size_t index) {
    const Tensor wanted = file.read(names[index]);
    return std::ranges::any_of(document.graph.initializers, [&](const auto& each) {
      return holds_values(each.second.tensor, wanted);
    });
  });
}

/// Finds an export's source among the repositories that its files name.
struct SourceSearch {
  SourceModel operator()(bool fetch) const {
    HubClient client(context, fetch);
    return run(client, HubSnapshot(context, client, {id.repository, commit}));
  }

  SourceModel run(HubClient& client, const HubSnapshot& exported) const {
    const std::string noted = exported.note(kSourceNote);
    const bool is_known = std::ranges::count(candidates, noted) > 0;
    std::optional<Error> failure;
    for (const std::string& name : is_known ? std::vector{noted} : candidates) {
      try {
        HubSnapshot snapshot(context, client, {.repository = name});
        const bool is_checked = !is_known && check_or_postpone(exported, snapshot, name);
        if (pinned) throw_unpinned(id, name, snapshot.listing().commit);
        SourceModel source = fetch_settings(name, snapshot);
        if (is_checked) exported.save_note(kSourceNote, name);
        return source;
      } catch (const Error& error) {
        if (error.code() == ErrorCode::cancelled || error.code() == ErrorCode::invalid_argument) {
          throw;
        }
        // Try the next candidate only after a mismatch. A temporary failure must not change the
        // source.
        const bool is_mismatch = error.code() == ErrorCode::invalid_model;
        failure = unknown_settings(
            error.code(), id,
            fmt::format("its source `{}` cannot be used: {}", name, error.cause()),
            fmt::format("{0}name the model that it was exported from, as `{1}+hf:OWNER/NAME{2}`; "
                        "`{1}+{1}` uses only the export's own files",
                        is_mismatch ? "" : error.hint() + "; or ", id.name(),
                        pinned ? "@COMMIT" : ""));
        if (!is_mismatch) break;
      }
    }
    if (failure) throw Error(*failure);
    return {};
  }

  /// Verifies the source's weights. If an older release stored both models and the Hub is
  /// unreachable, returns false instead of throwing.
  bool check_or_postpone(const HubSnapshot& exported, HubSnapshot& source,
                         const std::string& name) const try {
    check_weights(source);
    return true;
  } catch (const Error& error) {
    const bool was_paired =
        exported.is_from_older_release() && source.is_from_older_release() && name == candidates[0];
    if (error.code() != ErrorCode::network || !was_paired) throw;
    return false;
  }

  /// Throws unless `source` has the export's weights. Candidates often name a base model instead.
  void check_weights(HubSnapshot& source) const {
    std::optional<bool> same;
    if (source.listing().files.contains(kSafetensors)) {
      same = has_weights_of(graph, [&](std::uint64_t offset, std::uint64_t length) {
        return source.read(kSafetensors, offset, length);
      });
    }
    const bool has_other_form = std::ranges::any_of(source.listing().files, [](const auto& each) {
      return each.first.starts_with("pytorch_model") || each.first.starts_with("model-0");
    });
    if (same.value_or(candidates.size() == 1 && !source.is_partial() && !has_other_form)) return;
    throw Error(ErrorCode::invalid_model, "cannot confirm the source model",
                same.has_value() ? "it has other weights, as the base of a fine-tuned model does"
                                 : "nothing shows that it has the same weights");
  }

  Context context;
  HubId id;
  std::string commit;
  bool pinned = false;
  fs::path graph;
  std::vector<std::string> candidates;
};

}  // namespace

SourceModel source_of(const Context& context, HubClient& client, const HubId& id,
                      const HubSnapshot& exported, const ModelFiles& files) {
  const bool pinned = names_a_commit(id, exported);
  const bool declares = files.has("modules.json");
  if (const std::string uncached = uncached_settings(exported); !uncached.empty()) {
    return deferred_failure(
        unknown_settings(ErrorCode::network, id, not_cached(uncached), "run once online"));
  }
  if (exported.is_partial() && !declares && id.source.empty()) {
    return deferred_failure(unknown_settings(
        ErrorCode::network, id, "the Hugging Face cache does not tell what it was exported from",
        fmt::format("run once online; `{0}+{0}` uses only the export's own files", id.name())));
  }
  if (const auto named = parse_hub_id(id.source)) {
    HubSnapshot snapshot(context, client, *named);
    if (pinned && !names_a_commit(*named, snapshot)) {
      throw_unpinned(id, named->repository, snapshot.listing().commit);
    }
    return fetch_settings(named->repository, snapshot);
  }
  if (declares) return {};
  const SourceSearch search{.context = context,
                            .id = id,
                            .commit = exported.listing().commit,
                            .pinned = pinned,
                            .graph = files.graph,
                            .candidates = candidates_for(id, exported.listing(), files)};
  if (search.candidates.empty()) return {};
  // Resolve it now, so that the first download is enough for later offline commands.
  if (!pinned && (exported.is_new() || !exported.note(kSourceNote).empty())) {
    try {
      return search.run(client, exported);
    } catch (const Error& error) {
      if (error.code() == ErrorCode::cancelled) throw;
      context.log(LogLevel::debug, error.what());
    }
  }
  return {.find = search};
}

}  // namespace ortune
