#include "tasks/classes.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <cmath>
#include <numeric>

#include "media/pictures/ultralytics.h"
#include "models/side_files.h"
#include "schema/table.h"
#include "tasks/probabilities.h"

namespace ortune {
namespace {

/// timm has `label_names`, and transformers `id2label`.
std::vector<std::string> labels_in(const Json& config) {
  if (const Json& names = member(config, "label_names"); names.is_array()) {
    std::vector<std::string> labels = names;
    for (std::string& label : labels) {
      label =
          optional_member<std::string>(member(config, "label_descriptions"), label).value_or(label);
    }
    return labels;
  }
  const Json& by_index = member(config, "id2label");
  std::vector<std::string> labels(by_index.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = optional_member<std::string>(by_index, std::to_string(i)).value_or("");
  }
  return labels;
}

bool is_distribution(std::span<const double> values) {
  constexpr double kSlack = 0.02;  // Enough for a softmax in half precision.
  return std::ranges::min(values) >= 0 &&
         std::abs(std::accumulate(values.begin(), values.end(), 0.0) - 1) < kSlack;
}

}  // namespace

bool is_row_output(const ValueInfo& output) {
  return output.kind == ValueInfo::Kind::tensor && is_floating(output.type) && output.shape &&
         output.shape->size() >= 2 &&
         std::all_of(output.shape->begin() + 2, output.shape->end(),
                     [](const Dimension& axis) { return axis.size == 1; });
}

Classes Classes::declared_by(const Model& model) {
  Classes classes =
      with_side_file(ModelAccess::files(model), "config.json", [](const Json& config) {
        const Json& problem = member(config, "problem_type");
        const Json& ids = member(config, "label_names");
        return Classes{.labels = labels_in(config),
                       .multi_label = problem == "multi_label_classification",
                       .regression = problem == "regression",
                       .ids = ids.is_array() ? ids.get<std::vector<std::string>>()
                                             : std::vector<std::string>()};
      });
  if (classes.labels.empty()) {
    classes.labels = Ultralytics::of(model.info()).value_or(Ultralytics()).names;
  }
  return classes;
}

Classes Classes::of(const Model& model, const std::string& output, std::size_t count,
                    const std::vector<std::string>& labels) {
  Classes classes = declared_by(model);
  classes.probabilities = gives_probabilities(model, output);
  if (!labels.empty()) classes.labels = labels;
  classes.count = count > 0 ? count : classes.labels.size();
  if (classes.ids.size() != classes.count) classes.ids.clear();
  if (count == 0 || classes.labels.size() == count) return classes;
  if (!labels.empty()) {
    throw Error(ErrorCode::invalid_argument, "the labels do not fit the model",
                fmt::format("there are {}, and it has {} classes", labels.size(), count),
                "give one label for each class, in order");
  }
  classes.labels.clear();
  return classes;
}

std::vector<double> Classes::scores_of(std::span<const double> outputs) const {
  std::vector<double> scores(outputs.begin(), outputs.end());
  // The last test covers a softmax that more arithmetic follows, as in an ensemble.
  if (regression || probabilities || (may_be_probabilities && is_distribution(outputs))) {
    return scores;
  }
  if (is_sigmoid(scores.size())) {
    for (double& score : scores) score = 1 / (1 + std::exp(-score));
    return scores;
  }
  const double largest = std::ranges::max(outputs);
  for (double& score : scores) score = std::exp(score - largest);
  const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
  for (double& score : scores) score /= sum;
  return scores;
}

Predictions Classes::rank(std::span<const double> outputs, std::size_t top) const {
  const std::vector<double> scores = scores_of(outputs);
  std::vector<std::size_t> order(outputs.size());
  std::iota(order.begin(), order.end(), 0);
  const auto best = std::span(order).first(std::min(top, order.size()));
  std::partial_sort(order.begin(), order.begin() + std::ssize(best), order.end(),
                    [&](std::size_t a, std::size_t b) {
                      return outputs[a] != outputs[b] ? outputs[a] > outputs[b] : a < b;
                    });
  Predictions predictions;
  predictions.reserve(best.size());
  for (const std::size_t index : best) {
    predictions.push_back({.index = index,
                           .label = labels.size() == outputs.size() ? labels[index] : "",
                           .score = static_cast<float>(scores[index]),
                           .logit = static_cast<float>(outputs[index])});
  }
  return predictions;
}

std::vector<double> Classes::outputs_in(const Tensors& answer) const {
  std::vector<double> outputs = answer[0].tensor.to_doubles();
  outputs.resize(outputs.size() - extra);
  return outputs;
}

Measured Classes::measure(const Results& reference, const Results& actual) const {
  const auto decision = [&](const Tensors& answer) {
    const std::vector<double> outputs = outputs_in(answer);
    std::vector<std::ptrdiff_t> chosen{std::ranges::max_element(outputs) - outputs.begin()};
    const bool several = is_sigmoid(outputs.size()) || (probabilities && !is_distribution(outputs));
    if (!several) return chosen;
    for (std::ptrdiff_t index = 0; const double score : scores_of(outputs)) {
      if (score > 0.5) chosen.push_back(index);
      ++index;
    }
    return chosen;
  };
  std::vector<Loss> losses(reference.size());
  for (std::size_t i = 0; i < losses.size(); ++i) {
    losses[i].amount = decision(reference[i]) == decision(actual[i]) ? 0 : 1;
  }
  return averaged({{kTop1, losses}});
}

OptionRows labels_row(const std::vector<std::string>& labels) {
  return option(labels, {"labels", "The name of each class", mark::kToml | mark::kNoFlag});
}

OptionRows top_row(const int& top) {
  return option(top, {.name = "top",
                      .help = "The most classes in a result (default: 5)",
                      .marks = mark::kToml | mark::kPerCall,
                      .least = 1});
}

OptionValues top_option(std::size_t top) {
  return OptionValues().with("top", static_cast<std::int64_t>(std::min<std::size_t>(top, INT_MAX)));
}

}  // namespace ortune
