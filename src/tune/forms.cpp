// The exact forms of a model: its providers, each with its rewrites, shapes and options.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "engine/auto_provider.h"
#include "engine/device_io.h"
#include "graph/rewrites.h"
#include "tune/buckets.h"
#include "tune/recipes.h"
#include "tune/speeds.h"
#include "tune/stages.h"

namespace ortune {
namespace {

std::string form_of(const Tuning& tuning, const Candidate& candidate) {
  std::vector<std::string> parts;
  if (!candidate.is_on_cpu() || candidate.runtime != tuning.environment.reference.runtime) {
    parts.push_back(describe_placement(candidate));
  }
  if (!candidate.rewrites.empty()) {
    parts.emplace_back(candidate.rewrites.back().name == kKernelsRewrite ? "fused, kernels"
                                                                         : "fused");
  }
  return fmt::format("{}{}", fmt::join(parts, ", "), describe_optional_steps(candidate));
}

bool is_looser_than_exact(const Gate& gate) {
  const double exact = Gate().max_relative_error;
  return gate.max_relative_error > exact ||
         std::ranges::any_of(gate.output_errors,
                             [&](const auto& each) { return each.second > exact; });
}

/// The rival on the main graph and the CPU on the others, as `auto` has it without a plan.
Candidate on_main_graph(const Tuning& tuning, Candidate rival) {
  const std::vector<Part>& parts = tuning.inputs.parts;
  for (const Part& part : std::span(parts).first(parts.size() - 1)) {
    rival.module_providers[part.module] = Candidate().providers;
  }
  return rival;
}

/// The rival on all modules. Unless it was named, also on only the main graph, and on only the
/// others: a decoder's many small calls can be slower on a device than on the CPU.
std::vector<Candidate> placements_of(const Tuning& tuning, const Candidate& rival, bool named) {
  const std::vector<Part>& parts = tuning.inputs.parts;
  if (named || parts.size() < 2 || rival.is_on_cpu()) return {rival};
  Candidate others_only = rival;
  others_only.providers = Candidate().providers;
  for (const Part& part : std::span(parts).first(parts.size() - 1)) {
    others_only.module_providers[part.module] = rival.providers;
  }
  return {on_main_graph(tuning, rival), rival, others_only};
}

class Forms {
 public:
  Forms(Field& field, Choices& choices) : field_(field), choices_(choices) {}

  void run(const Deadlines& time) {
    std::vector<Candidate> rivals;
    for (const Candidate& rival : tuning_.environment.rivals) {
      // With random outputs, the gate cannot check another provider.
      if (tuning_.survey.random && !named_) break;
      std::ranges::copy(placements_of(tuning_, rival, named_), std::back_inserter(rivals));
    }
    // Accelerators are the likeliest winners, and then fusion on the CPU.
    const auto others = std::ranges::stable_partition(rivals, &Candidate::uses_accelerator).begin();
    auto left = static_cast<double>(rivals.size() + (named_ ? 0 : 1));
    for (auto rival = rivals.begin(); rival != others; ++rival) {
      race(*rival, time.slice(1 / left--));
    }
    if (!named_) develop(*cpu_start(), time.slice(1 / left--));
    for (auto rival = others; rival != rivals.end(); ++rival) race(*rival, time.slice(1 / left--));
  }

 private:
  /// The model as given, with the best settings so far.
  [[nodiscard]] Entry* cpu_start() const {
    Entry* careful = choices_.careful;
    const bool better = careful->may_be_plan() && !choices_.defaults->has_failed() &&
                        has_earned(field_, *careful, *choices_.defaults);
    return better ? careful : choices_.defaults;
  }

  [[nodiscard]] double over_leader(const Entry& entry) const {
    const Entry* leader = choices_.exact.leader;
    const double speed = leader == nullptr ? 0 : Speeds(field_, *leader).value_of(entry);
    return speed > 0 ? speed : 1;
  }

  Entry& entry_for(Candidate candidate, Entry& parent, GainSource source) {
    candidate.settings.lend_threads =
        space_for(tuning_, candidate).fixed.lend_threads.value_or(true);
    if (Entry* known = field_.find(candidate)) return *known;
    return field_.add(form_of(tuning_, candidate), candidate, &parent, source);
  }

  /// Races them against `standing`. If it has no leader, the first that passes becomes that.
  void challenge(Standing& standing, Entries entries, const Deadlines& time) {
    drop_failed(field_, choices_);
    for (Entry*& entry : entries) {
      const bool must_start = standing.leader == nullptr;
      if ((!must_start && !limited_) || field_.cost({entry}) > time.last.left()) continue;
      entry = &start_modestly(field_, *entry);
      if (must_start && entry->started && !entry->has_failed()) standing.leader = entry;
    }
    if (standing.leader != nullptr) contest(field_, standing, entries, time);
  }

  void race(Candidate rival, const Deadlines& time) {
    rival.settings = starting_point(space_for(tuning_, rival));
    // With dynamic shapes it may be too slow to be pursued, which says nothing of its best form.
    if (!named_ && needs_buckets(tuning_, rival)) {
      rival.rewrites = exact_rewrites(tuning_.inputs.parts, rival);
      rival.settings = with_buckets(tuning_, rival);
    }
    Entry* entry = &entry_for(rival, *choices_.defaults, GainSource::provider);
    if (named_) {
      entry = &start_modestly(field_, *entry, true);
      reject_if_failed(*entry);
      Standing aside{choices_.careful};
      if (choices_.exact.leader == nullptr && entry->started && !entry->has_failed()) {
        choices_.exact.leader = entry;
      }
      contest(field_, aside, {entry}, {time.planned.slice(0), time.last});
      race_untuned(*entry, time);
    } else {
      challenge(choices_.exact, {entry}, time.slice(0.25));
    }
    if (entry->took_too_long_to_compile()) return;
    if (entry->started || entry->has_failed()) develop(*entry, time);
  }

  /// A named provider runs every module. Its plan must not slow the commands that name none.
  void race_untuned(Entry& named, const Deadlines& time) {
    if (tuning_.inputs.parts.size() < 2 || !is_tried_untuned(*named.candidate.provider().spec)) {
      return;
    }
    // Without a plan too, only minor modules stay behind on the CPU.
    if (keeps_values_on(parse_providers(named.candidate.providers)) &&
        std::ranges::none_of(tuning_.inputs.parts, &Part::minor)) {
      return;
    }
    Entry& untuned =
        entry_for(on_main_graph(tuning_, named.candidate), named, GainSource::provider);
    untuned.only_timed = true;
    choices_.untuned = &untuned;
    Standing aside{&named};
    contest(field_, aside, {&untuned}, {time.planned.slice(0), time.last});
  }

  static void reject_if_failed(const Entry& entry) {
    if (!entry.started && entry.error) throw Error(*entry.error);
    if (entry.trial.verdict != Verdict::inaccurate) return;
    throw Error(ErrorCode::provider, fmt::format("{} does not pass the accuracy gate", entry.form),
                entry.trial.detail,
                "leave out the options that lower its precision, or raise `--max-relative-error`");
  }

  /// Finds the best form on the provider of `base`, which then challenges the leader.
  void develop(Entry& base, const Deadlines& time) {
    // Under these shares of the leader's speed, that kind of change cannot make up the rest.
    constexpr double kLeastToReshape = 0.1;
    constexpr double kLeastToVary = 0.5;
    Standing own{base.has_failed() ? nullptr : &base};
    const auto best = [&]() -> Entry& { return own.leader != nullptr ? *own.leader : base; };
    const bool runs = base.started && base.trial.verdict != Verdict::inaccurate;
    const bool on_cpu = base.candidate.is_on_cpu();

    // A provider may refuse an operator that its recipe replaces, or dynamic shapes altogether.
    const bool may_run = runs || (!on_cpu && base.trial.verdict == Verdict::failed);

    if (may_run && over_leader(base) >= kLeastToReshape) {
      challenge(own, fused_forms(base), time.slice(on_cpu ? 1 : 0.4));
    }
    if (own.leader == nullptr && !base.candidate.rewrites.empty()) {
      Candidate as_given = base.candidate;
      as_given.rewrites.clear();
      challenge(own, {&entry_for(as_given, base, GainSource::provider)}, time.slice(0.4));
    }
    if (!on_cpu && may_run && may_use_buckets(tuning_, base.candidate) &&
        over_leader(best()) >= kLeastToReshape) {
      challenge(own, {&with_other_shapes(best())}, time.slice(0.4));
    }
    if (own.leader != nullptr && over_leader(best()) >= kLeastToVary) try_options(own, time);

    Entries finalists = own.close;
    if (own.leader != nullptr) finalists.insert(finalists.begin(), own.leader);
    challenge(choices_.exact, finalists, on_cpu ? time.slice(0) : time);
    if (best().started) choices_.champions.push_back(&best());
    show_best(field_, choices_);
  }

  /// With buckets if it has none, and else without.
  Entry& with_other_shapes(Entry& entry) {
    Settings settings = entry.candidate.settings;
    if (settings.buckets.empty()) {
      settings = with_buckets(tuning_, entry.candidate);
    } else {
      settings.buckets.clear();
      settings.length_buckets.clear();
    }
    return field_.vary(entry, settings, GainSource::batching);
  }

  /// The likelier winner is first, in case there is time for only one.
  Entries fused_forms(Entry& base) {
    Candidate fused = base.candidate;
    fused.rewrites = exact_rewrites(tuning_.inputs.parts, fused);
    if (tuning_.survey.random) return {};
    Candidate with_kernels = fused;
    with_kernels.rewrites = exact_rewrites(tuning_.inputs.parts, fused, true);
    std::ranges::copy(kernels_after(with_kernels.rewrites, fused),
                      std::back_inserter(with_kernels.rewrites));
    Entries entries;
    if (with_kernels != fused) {
      entries.push_back(&entry_for(with_kernels, base, GainSource::fusion));
    }
    if (!fused.rewrites.empty()) entries.push_back(&entry_for(fused, base, GainSource::fusion));
    if (const Candidate fewer = without_optional_steps(fused); fewer != fused) {
      entries.push_back(&entry_for(fewer, base, GainSource::fusion));
    }
    return entries;
  }

  void try_options(Standing& own, const Deadlines& time) {
    const bool lossy = !tuning_.survey.random && is_looser_than_exact(tuning_.options.gate);
    const std::vector<OptionChange> changes = option_changes(own.leader->candidate, lossy);
    for (std::size_t i = 0; i < changes.size(); ++i) {
      Entry& entry = entry_for(with_option(own.leader->candidate, changes[i]), *own.leader,
                               GainSource::provider);
      challenge(own, {&entry}, time.slice(0.7 / static_cast<double>(changes.size() - i)));
    }
  }

  Field& field_;
  Choices& choices_;
  Tuning& tuning_ = field_.tuning;
  bool named_ = tuning_.has_named_provider();
  bool limited_ = tuning_.options.max_p95 || tuning_.options.max_memory;
};

}  // namespace

void race_forms(Field& field, Choices& choices, const Deadlines& time) {
  Forms(field, choices).run(time);
}

}  // namespace ortune
