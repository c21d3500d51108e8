#pragma once

// The stages of tune(), in their order. Each improves on the Choices, so an interrupt at any moment
// leaves a plan.

#include <map>
#include <optional>
#include <vector>

#include "tune/contest.h"

namespace ortune {

struct Choices {
  /// The entry that would be the plan now; null if none keeps to the limits.
  [[nodiscard]] Entry* best() const {
    return lossy.empty() ? exact.leader : lossy.rbegin()->second.leader;
  }

  /// Those that have a leader, the strictest first.
  std::vector<Standing*> standings() {
    std::vector<Standing*> all;
    if (exact.leader != nullptr) all.push_back(&exact);
    for (auto& [level, standing] : lossy) all.push_back(&standing);
    return all;
  }

  Entry* plain = nullptr;
  /// ONNX Runtime set up with care: the better of these, which are all threads on one batch, and
  /// then a stream for each thread.
  Entry* careful = nullptr;
  Entries careful_ways;
  Entry* defaults = nullptr;  ///< Or the most modest settings, if none keep to the limits.
  Entries champions;          ///< Each provider at its best in FP32, even if it failed the gate.
  /// With a named provider and several modules: how commands run the model without a plan.
  Entry* untuned = nullptr;
  Standing exact;
  std::map<Accuracy, Standing> lossy;
  std::map<const Entry*, Plan> earlier;  ///< The plans from before, by their entries.
  std::optional<int> first_final_round;
};

/// Checks the defaults, which are the first plan, and times them against careful ONNX Runtime for a
/// few rounds. It enters the earlier plans too. Throws if the defaults cannot run.
void open_race(Field& field, Choices& choices);
/// Races the careful ways until the better one is known well enough.
void settle_careful(Field& field, Choices& choices, const Budget& deadline);
/// Sets Choices::careful from all that is known.
void pick_careful(Field& field, Choices& choices);

/// Makes the saved plans that the options still allow the leaders of their levels.
void enter_earlier(Field& field, Choices& choices);
/// Lets the defaults challenge the earlier exact plan, and times the earlier lossy ones.
void race_earlier(Field& field, Choices& choices, const Deadlines& time);

/// Gives each provider its best exact form: fused or not, with fixed shapes or not, with its
/// options, and for a model of several graphs on some or all of them. Throws if a provider that was
/// named cannot run or does not pass the gate.
void race_forms(Field& field, Choices& choices, const Deadlines& time);

/// What lower precisions are held to, and checked on.
struct LossyGoal {
  std::vector<Standard> standards;  ///< Those that there are enough items to show.
  std::vector<Item> items;          ///< The real ones, each once.
};

LossyGoal settle_lossy_goal(Tuning& tuning);

/// Tries the lower precisions of every provider that they could make the winner. Returns the limits
/// that they were held to.
Gate race_lossy(Field& field, Choices& choices, LossyGoal goal, const Deadlines& time);

/// Varies the leaders' settings for as long as that is expected to gain.
void search_settings(Field& field, Choices& choices, const Budget& deadline);

/// Times the plan against the yardsticks afresh. These rounds play no part in the search, so they
/// do not flatter its winner.
void run_final(Field& field, Choices& choices, const Budget& deadline);

// What the stages share.

/// The entries that could take the leader's place at its level, and the leader itself.
Entries peers_of(Field& field, const Entry& leader);
/// How much faster an entry has to be for being less simple, as a logarithm.
double handicap_of(const Choices& choices, const Entry& entry);
/// Gives the lead to the peer that is believed to be best. An earlier plan has to be plainly
/// beaten.
void elect(Field& field, const Choices& choices, Standing& standing);
/// Replaces each leader that has failed since it won with what it was made from.
void drop_failed(const Field& field, Choices& choices);
/// Does that, and takes out each plan that does not beat the stricter ones and careful ONNX
/// Runtime.
void confirm(Field& field, Choices& choices);
/// Puts the best so far into the progress reports.
void show_best(Field& field, const Choices& choices);

}  // namespace ortune
