#include "cli/tune_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/names.h"
#include "base/strings.h"

namespace ortune::cli::words {
namespace {

using Phrase = std::pair<std::string_view, std::string_view>;

constexpr auto kSettingPhrases = std::to_array<Phrase>({
    {"no spin", "idle threads sleep"},
    {"no arena", "memory freed after each call"},
    {"no pattern", "memory not laid out ahead"},
    {"no lending", "batches keep to their threads"},
    {"opt none", "graph optimisation off"},
    {"opt basic", "basic graph optimisation"},
    {"opt extended", "extended graph optimisation"},
});

constexpr std::string_view kFused = "fused operators";
constexpr auto kRewritePhrases = std::to_array<Phrase>({
    {"fuse", kFused},
    {"kernels", "ortune's own CPU code"},
    {"int8", "8-bit integer arithmetic"},
    {"int16", "16-bit integers for sensitive layers"},
    {"int8_conv", "8-bit integer arithmetic in convolutions"},
    {"static_int8", "8-bit integer arithmetic with fixed scales"},
    {"fp16", "16-bit floats"},
    {"weight_only", "compressed weights"},
    {"dequantize", "weights turned back into floats"},
    {"fix_dims", "fixed input sizes"},
    {"variant", "another of the model's files"},
});

template <std::size_t N>
std::string_view phrase_for(std::string_view term, const std::array<Phrase, N>& phrases) {
  const auto found = std::ranges::find(phrases, term, &Phrase::first);
  return found == phrases.end() ? term : found->second;
}

/// One entry of a list of settings.
std::string spelt_entry(std::string_view entry) {
  const std::size_t digits = std::min(entry.find_first_not_of("0123456789"), entry.size());
  const std::string_view count = entry.substr(0, digits);
  std::string_view rest = entry.substr(digits);
  const std::string_view noun = count == "1" ? " stream" : " streams";
  if (count.empty() || !rest.starts_with(noun)) {
    return std::string(phrase_for(entry, kSettingPhrases));
  }
  rest.remove_prefix(noun.size());
  const std::string text =
      fmt::format("{} {} at a time", count, count == "1" ? "batch" : "batches");
  if (!rest.starts_with(" of ")) return text + std::string(rest);
  return fmt::format("{} on {}{}", text, rest.substr(4), count == "1" ? "" : " each");
}

bool excludes_one(const Ratio& ratio) { return ratio.low > 1 || ratio.high < 1; }

std::string interval_of(const Ratio& ratio) {
  // An end that is just clear of 1 must not be printed as 1.
  const bool close = std::min(std::abs(ratio.low - 1), std::abs(ratio.high - 1)) < 0.005;
  return fmt::format("95% interval {0:.{2}f} to {1:.{2}f}", ratio.low, ratio.high,
                     close && excludes_one(ratio) ? 3 : 2);
}

/// Completes "it is ...". It claims no difference that the interval does not show.
std::string compared(const Ratio& ratio, std::string_view other) {
  if (ratio.low > 1) {
    return fmt::format("{:.2f}x as fast as {} ({})", ratio.value, other, interval_of(ratio));
  }
  if (ratio.high < 1) {
    return fmt::format("slower than {}, at {:.2f}x its speed ({})", other, ratio.value,
                       interval_of(ratio));
  }
  if (ratio.low == ratio.high) return fmt::format("as fast as {}", other);
  return fmt::format("not measurably faster or slower than {} ({})", other, interval_of(ratio));
}

std::string providers_of(const Words& providers) {
  return providers == Words{"cpu"} ? "the CPU" : join(providers, " + ");
}

std::string changes_of(const Recipe& recipe) {
  Words changes;
  for (const Rewrite& rewrite : recipe.rewrites) {
    // describe() gives the name, and then what is worth knowing of the parameters.
    const std::string described = describe(Recipe{{{rewrite.name, "", rewrite.parameters}}});
    changes.push_back(fmt::format("{}{}{}", phrase_for(rewrite.name, kRewritePhrases),
                                  described.substr(rewrite.name.size()),
                                  rewrite.module.empty() ? "" : " in the " + rewrite.module));
  }
  return join(changes);
}

/// Rounded up, as `--budget` takes it.
std::string budget_flag(double seconds) {
  return seconds > 120 ? fmt::format("--budget={:.0f}m", std::ceil(seconds / 60))
                       : fmt::format("--budget={:.0f}s", 5 * std::ceil(seconds / 5));
}

}  // namespace

std::string spelt_out(std::string_view settings) {
  std::string text;
  while (!settings.empty()) {
    const std::size_t end = std::min(settings.find_first_of(",;"), settings.size());
    const std::size_t next = std::min(settings.find_first_not_of(",; ", end), settings.size());
    text.append(spelt_entry(settings.substr(0, end))).append(settings.substr(end, next - end));
    settings.remove_prefix(next);
  }
  return text;
}

std::string settings(const Settings& settings) {
  Words parts{
      fmt::format("{} at a time on {}",
                  settings.streams > 1 ? fmt::format("{} batches", settings.streams) : "1 batch",
                  settings.threads == 0 ? "all threads" : counted(settings.threads, "thread"))};
  Words sizes;
  if (settings.batch > 0) sizes.push_back(counted(settings.batch, "input"));
  if (settings.batch_tokens > 0 && settings.batch != 1) {
    sizes.push_back(counted(settings.batch_tokens, "token"));
  }
  if (!sizes.empty()) parts.push_back(fmt::format("up to {} a batch", join(sizes, " and ")));
  if (!settings.buckets.empty()) {
    parts.push_back(fmt::format("batches padded to {} inputs", fmt::join(settings.buckets, "/")));
  }
  if (!settings.length_buckets.empty()) {
    parts.push_back(
        fmt::format("texts padded to {} tokens", fmt::join(settings.length_buckets, "/")));
  }
  // describe() lists the switches last. With the sizes cleared, only counts come before them.
  Settings switches = settings;
  switches.batch = switches.batch_tokens = 0;
  switches.buckets = switches.length_buckets = {};
  const Words entries = split(describe(switches), ',');
  for (std::size_t index = settings.streams > 1 ? 2 : 1; index < entries.size(); ++index) {
    parts.push_back(spelt_entry(trim(entries[index])));
  }
  return join(parts);
}

std::string_view source(GainSource source) {
  return name_at(source, {"batching", "the use of threads", kFused, "lower precision",
                          "the provider", "other options"});
}

std::string verdict(const Trial& trial) {
  if (trial.careful && (trial.verdict == Verdict::no_gain || trial.verdict == Verdict::slower)) {
    return "with care";
  }
  if (trial.verdict == Verdict::baseline) return "plain";
  std::string text(to_string(trial.verdict));
  std::ranges::replace(text, '_', ' ');
  return text;
}

bool differs(const Plan& plan) { return plan.over_careful && excludes_one(*plan.over_careful); }

std::string headline(const TuneReport& report) {
  const std::optional<Ratio>& ratio = report.plan.over_careful;
  if (!ratio) return fmt::format("The plan was not timed against {}.", kCareful);
  return fmt::format("{}The plan is {}.", excludes_one(*ratio) ? "" : "Nothing was gained. ",
                     compared(*ratio, kCareful));
}

std::string gains(const std::vector<Gain>& gains) {
  Words parts;
  for (const Gain& gain : gains) {
    parts.push_back(fmt::format("{:.2f}x from {}", gain.ratio, source(gain.source)));
  }
  return join(parts);
}

std::string careful(const TuneReport& report) {
  if (report.careful.empty()) return {};
  return fmt::format("\"With care\" means the unchanged model with {}.", spelt_out(report.careful));
}

std::string plain(const TuneReport& report) {
  if (report.gains_of_care.empty()) return {};
  return fmt::format("Over plain ONNX Runtime ({}), care alone gives {}. The plan is {}.",
                     report.baseline, gains(report.gains_of_care),
                     compared(report.plan.speedup, "plain"));
}

Words plan(const Plan& plan) {
  std::string place =
      fmt::format("Runs on {} (runtime {})", providers_of(plan.providers), plan.runtime);
  for (const auto& [role, providers] : plan.module_providers) {
    place += fmt::format(", with the {} on {}", role, providers_of(providers));
  }
  if (plan.only_by_name) place += ", and only when you name that provider";
  return {place + '.',
          plan.recipe.rewrites.empty() ? "The model is unchanged."
                                       : fmt::format("Uses {}.", changes_of(plan.recipe)),
          settings(plan.settings) + '.'};
}

std::string speed(const TuneReport& report) {
  const auto chosen = std::ranges::find(report.trials, Verdict::chosen, &Trial::verdict);
  const double rate = chosen == report.trials.end() ? 0 : chosen->items_per_second.value_or(0);
  if (rate <= 0) return {};
  return report.plan.goal == Goal::latency
             ? fmt::format("{} ms a call", format_number(1000 / rate))
             : fmt::format("{} {} a second", format_number(rate), report.items);
}

std::string check(const TuneReport& report) {
  const Plan& plan = report.plan;
  if (plan.evidence.inputs > 0) {
    return fmt::format(
        "Passed `{}` against the original model, on {} that played no part in choosing the "
        "plan.{}",
        to_string(plan.accuracy), format_count(plan.evidence.inputs, "input"),
        plan.evidence.bounds.empty() ? "" : " Bounds hold at 95% confidence.");
  }
  if (std::ranges::none_of(report.trials,
                           [](const Trial& each) { return each.relative_error.has_value(); })) {
    return "The results could not be compared with the original model's.";
  }
  return fmt::format("Passed `{}`: the results {} the original model's (relative error {}).",
                     to_string(plan.accuracy),
                     plan.accuracy == Accuracy::exact ? "differ at most by rounding from"
                                                      : "are within your limits of",
                     format_error(plan.relative_error));
}

Words stricter(const TuneReport& report) {
  Words sentences;
  for (const Plan& other : report.stricter) {
    sentences.push_back(
        fmt::format("`--accuracy={}` selects a stricter plan, which {}.", to_string(other.accuracy),
                    other.over_careful ? "is " + compared(*other.over_careful, kCareful)
                                       : fmt::format("was not timed against {}", kCareful)));
  }
  return sentences;
}

std::string short_budget(const TuneReport& report) {
  if (!report.needed_seconds) return {};
  return fmt::format("{:g} s was too short to try everything. `{}` would do.",
                     std::round(10 * report.budget_seconds) / 10,
                     budget_flag(*report.needed_seconds));
}

Words notes(const TuneReport& report) {
  Words all = report.notes;
  if (report.interrupted) all.insert(all.begin(), "Interrupted; this is the best plan so far.");
  return all;
}

}  // namespace ortune::cli::words
