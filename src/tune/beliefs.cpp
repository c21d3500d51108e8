#include "tune/beliefs.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "tune/field.h"

namespace ortune {
namespace {

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

/// The logarithm of its usual pace of late.
double usual_log_pace(const Entry& entry) {
  constexpr std::size_t kRecent = 25;
  std::vector<double> paces;
  for (auto each = entry.log_paces.end(); each != entry.log_paces.begin();) {
    paces.push_back((--each)->second);
    if (paces.size() == kRecent) break;
  }
  return median_of(std::move(paces));
}

void add_terms(std::map<std::size_t, double>& sum, const std::map<std::size_t, double>& terms,
               double factor) {
  for (const auto& [effect, weight] : terms) sum[effect] += factor * weight;
}

}  // namespace

double Belief::expected_excess(double margin) const {
  if (deviation <= 0) return std::max(0.0, mean - margin);
  const double z = (mean - margin) / deviation;
  const double density = std::exp(-z * z / 2) / std::sqrt(2 * std::numbers::pi);
  return deviation * (density + (z * std::erfc(-z / std::numbers::sqrt2) / 2));
}

double Belief::worth_of_measuring(double margin, double error) const {
  const double shift = deviation * deviation / std::hypot(deviation, error);
  return Belief{-std::abs(mean - margin), shift}.expected_excess(0);
}

std::size_t Beliefs::effect(const std::string& name, double prior_deviation) {
  const auto [found, is_new] = names_.try_emplace(name, effects_.size());
  if (is_new) effects_.push_back({prior_deviation});
  return found->second;
}

const Beliefs::Terms& Beliefs::terms_of(const Entry& entry) {
  Terms& terms = terms_[&entry];
  if (!terms.empty()) return terms;
  const auto add = [&](const std::string& name, double deviation) {
    terms[effect(name, deviation)] += 1;
  };
  const Candidate& candidate = entry.candidate;
  const Settings& settings = candidate.settings;
  const std::string provider = fmt::format("{} {} {}", candidate.runtime, candidate.providers[0],
                                           candidate.module_providers);
  const std::string form = fmt::format("{} {} {}", provider, entry.form, fmt::ptr(entry.assessed));
  const std::string threads = fmt::format(" {}/{}", settings.threads, settings.streams);
  const std::string layout = provider + threads;
  add(fmt::format("{}", fmt::ptr(&entry)), 0.02);
  add(form, 1);
  add(layout, 0.25);
  add(form + threads, 0.04);

  const int size = settings.batch_tokens > 0 ? settings.batch_tokens : settings.batch;
  if (size == 0 || (settings.batch == 1 && settings.batch_tokens > 0)) {
    add(fmt::format("{} batch {}", layout, settings.batch), 0.3);
  } else {
    // It is not known whether the best size goes with the stream or with each of its threads.
    const double threads_each =
        std::max(1.0, static_cast<double>(settings.threads) / settings.streams);
    for (const auto& [scale, value] :
         {std::pair{" whole", static_cast<double>(size)}, {" share", size / threads_each}}) {
      const long doublings = std::lround(std::log2(value));
      const long first = first_sizes_.try_emplace(provider + scale, doublings).first->second;
      for (long step = std::min(first, doublings); step < std::max(first, doublings); ++step) {
        add(provider + scale + (doublings > first ? " up" : " down"), 0.04);
        add(fmt::format("{}{} {}", provider, scale, step), 0.05);
      }
    }
    add(fmt::format("{} size {}", layout, size), 0.02);
    add(fmt::format("{} size {}", form, size), 0.02);
  }

  const auto option = [&](bool changed, std::string_view name, double deviation) {
    if (!changed) return;
    add(fmt::format("{} {}", provider, name), deviation);
    add(fmt::format("{} {}", layout, name), 0.015);
  };
  option(!settings.arena, "arena", 0.07);
  option(!settings.memory_pattern, "pattern", 0.03);
  option(!settings.spinning, "spinning", 0.04);
  option(!settings.lend_threads, "lending", 0.03);
  option(settings.optimization != Optimization::all, to_string(settings.optimization), 0.07);
  if (!settings.buckets.empty()) add(form + " buckets", 0.5);
  return terms;
}

void Beliefs::observe(const Terms& terms, double value, double variance) {
  std::vector<std::pair<std::size_t, double>> weights;
  for (const auto& [id, weight] : terms) {
    auto& [deviation, place] = effects_[id];
    if (!place) {
      place = means_.size();
      means_.push_back(0);
      for (std::vector<double>& row : covariance_) row.push_back(0);
      covariance_.emplace_back(means_.size()).back() = deviation * deviation;
    }
    weights.emplace_back(*place, weight);
  }
  const std::size_t count = means_.size();
  std::vector<double> shared(count);  // Each effect's covariance with the value.
  for (const auto& [place, weight] : weights) {
    for (std::size_t i = 0; i < count; ++i) shared[i] += weight * covariance_[place][i];
  }
  for (const auto& [place, weight] : weights) {
    value -= weight * means_[place];
    variance += weight * shared[place];
  }
  for (std::size_t i = 0; i < count; ++i) {
    const double gain = shared[i] / variance;
    means_[i] += gain * value;
    std::vector<double>& row = covariance_[i];
    for (std::size_t j = 0; j < count; ++j) row[j] -= gain * shared[j];
  }
}

// Each turn is set against the mean of those before it. These contrasts are independent, and free
// of whatever slowed the whole round.
void Beliefs::learn_round(const std::vector<std::pair<const Entry*, double>>& speeds,
                          double variance) {
  Terms earlier;
  double total = 0;
  for (double before = 0; const auto& [entry, speed] : speeds) {
    const Terms& own = terms_of(*entry);
    if (before > 0) {
      Terms contrast = own;
      add_terms(contrast, earlier, -1 / before);
      observe(contrast, speed - (total / before), variance * (1 + (1 / before)));
    }
    add_terms(earlier, own, 1);
    total += speed;
    ++before;
  }
}

void Beliefs::learn(const Race& race, const std::deque<Entry>& entries) {
  constexpr double kLeastNoise = 0.003;
  const double noise = std::max(kLeastNoise, race.noise().likely() / std::numbers::sqrt2);
  std::map<const Entry*, double> usual;
  for (; next_round_ < race.next_round(); ++next_round_) {
    std::vector<std::pair<const Entry*, double>> speeds;
    std::vector<double> strays;
    for (const Entry& entry : entries) {
      const auto pace = entry.log_paces.find(next_round_);
      if (pace == entry.log_paces.end()) continue;
      if (!usual.contains(&entry)) usual[&entry] = usual_log_pace(entry);
      speeds.emplace_back(&entry, -pace->second);
      strays.push_back(pace->second - usual[&entry]);
    }
    if (speeds.size() < 2) continue;
    // A burst of other work hits single turns, so none may stray far from the rest of its round.
    const double common = median_of(strays);
    for (std::size_t i = 0; i < speeds.size(); ++i) {
      const double stray = strays[i] - common;
      speeds[i].second += stray - std::clamp(stray, -1.5 * noise, 1.5 * noise);
    }
    learn_round(speeds, noise * noise);
  }
}

Belief Beliefs::gain(const Entry& of, const Entry& over) {
  Terms terms = terms_of(of);
  add_terms(terms, terms_of(over), -1);
  std::erase_if(terms, [](const auto& each) { return each.second == 0; });
  double mean = 0;
  double variance = 0;
  for (const auto& [id, weight] : terms) {
    const auto& [deviation, place] = effects_[id];
    if (!place) {
      variance += weight * weight * deviation * deviation;
      continue;
    }
    mean += weight * means_[*place];
    for (const auto& [other, other_weight] : terms) {
      if (const auto column = effects_[other].place) {
        variance += weight * other_weight * covariance_[*place][*column];
      }
    }
  }
  return {mean, std::sqrt(std::max(0.0, variance))};
}

}  // namespace ortune
