#include "cli/tune_quality.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace ortune::cli {
namespace {

struct Figure {
  const char* key;
  const char* name;
  bool percent = false;
  bool loss = false;  ///< Less is better.

  [[nodiscard]] std::string text(double value) const {
    return percent ? fmt::format("{:.1f}%", 100 * value) : fmt::format("{:.4f}", value);
  }

  /// Rounded to the safe side.
  [[nodiscard]] std::string bound(double value) const {
    const double steps = percent ? 1e3 : 1e4;
    return loss ? "at most " + text((std::ceil(value * steps) / steps) + 0.0)  // Never -0.
                : "at least " + text(std::floor(value * steps) / steps);
  }
};

/// In order of importance.
constexpr auto kFigures = std::to_array<Figure>({
    {"accuracy_loss", "accuracy lost", true, true},
    {"accuracy", "right by the labels", true},
    {"reference_accuracy", "right with the original", true},
    {"mean_cosine", "mean cosine"},
    {"spearman", "rank correlation"},
    {"top1", "same top class", true},
    {"same_boxes", "same boxes", true},
    {"word_error", "words changed", true, true},
    {"cosine", "worst cosine"},
    {"top10", "top-10 neighbours kept", true},
});

/// Empty if there is none.
std::string bound_text(const Figure& figure, const QualityEvidence& evidence) {
  if (const auto own = evidence.bounds.find(figure.key); own != evidence.bounds.end()) {
    return figure.bound(own->second);
  }
  const auto share = evidence.bounds.find("within_worst");
  if (std::string_view(figure.key) != "cosine" || share == evidence.bounds.end()) return {};
  return Figure{"", "", true}.bound(share->second) + " are no worse";
}

}  // namespace

Rows quality_rows(const Plan& plan) {
  Rows rows;
  for (const Figure& figure : kFigures) {
    if (!plan.quality.contains(figure.key)) continue;
    rows.push_back(
        {figure.name, figure.text(plan.quality.at(figure.key)), bound_text(figure, plan.evidence)});
  }
  return rows;
}

std::string main_quality(const Trial& trial) {
  for (const Figure& figure : kFigures) {
    if (!trial.quality.contains(figure.key)) continue;
    std::string text = fmt::format("{} {}", figure.name, figure.text(trial.quality.at(figure.key)));
    if (trial.evidence.bounds.contains(figure.key)) {
      text += ", " + bound_text(figure, trial.evidence);
    }
    return text;
  }
  return {};
}

}  // namespace ortune::cli
