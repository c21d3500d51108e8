#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>
#include <vector>

#include "base/named.h"
#include "graph/rewrites.h"
#include "tune/field.h"
#include "tune/precision/levels.h"
#include "tune/precision/mixed.h"

namespace ortune {

/// An offer, with what is known about it for each number of layers that are kept out of it.
struct Attempt {
  std::string name;
  Candidate whole;
  std::vector<Rewrite> kernels;
  std::vector<Rewrite> for_kept;  ///< As in Offer.
  Entry* base = nullptr;
  std::string offered;        ///< The name of a provider's recipe, as offered; else empty.
  bool tries_buckets = true;  ///< Whether they pay is not known yet.
  LayerErrors errors;
  bool measured = false;                    ///< `errors` are no longer estimates, or never will be.
  std::map<std::size_t, Assessment> tried;  ///< By how many layers are kept out.
  std::map<std::size_t, Assessment> held_out;  ///< Likewise.
  std::map<std::size_t, Entry*> rows;          ///< Likewise.
  std::map<std::size_t, Entry*> timed;         ///< Likewise: the row, or it with better settings.
  double seconds = 0;                          ///< What the last try took.

  [[nodiscard]] Candidate keeping(std::size_t kept) const {
    Candidate candidate = Ranking(errors).without(whole, kept);
    std::ranges::copy(kernels, std::back_inserter(candidate.rewrites));
    if (kept > 0) std::ranges::copy(for_kept, std::back_inserter(candidate.rewrites));
    return candidate;
  }

  [[nodiscard]] bool has_convolutions() const {
    return find_named(whole.rewrites, kInt8ConvRewrite) != nullptr;
  }

  [[nodiscard]] std::string kept_in() const {
    if (for_kept.empty()) return "FP32";
    return for_kept[0].name + (has_convolutions() ? " or FP32" : "");
  }

  [[nodiscard]] std::string name_keeping(std::size_t kept) const {
    if (kept == 0) return name;
    return fmt::format("{}, {} of {} layers {}", name, kept, errors.size(), kept_in());
  }

  /// Whether it could not run, or gave answers that no choice of layers would mend.
  [[nodiscard]] bool is_broken() const {
    const auto row = rows.find(0);
    if (row == rows.end() || !row->second->has_failed()) return false;
    if (row->second->trial.verdict != Verdict::inaccurate) return true;
    return !tried.contains(0) || !tried.at(0).broken.empty();
  }
};

}  // namespace ortune
