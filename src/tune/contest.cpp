#include "tune/contest.h"

#include <algorithm>
#include <cmath>

namespace ortune {
namespace {

bool has_verdict(const std::optional<Comparison>& comparison) {
  return comparison && comparison->rounds >= kLeastRounds;
}

class Heat {
 public:
  Heat(Field& field, Standing& standing) : field_(field), standing_(standing) {
    entries_ = standing.close;
    entries_.push_back(standing.leader);
  }

  /// Returns false if there is no room for it.
  bool admit(Entry& entry, const Budget& deadline) {
    if (std::ranges::count(entries_, &entry) > 0 || entry.has_failed()) return true;
    const auto is_alike = [&](const Entry* other) {
      return other->candidate.uses_accelerator() == entry.candidate.uses_accelerator();
    };
    while (std::ranges::count_if(entries_, is_alike) >=
           static_cast<std::ptrdiff_t>(field_.room_for(entry))) {
      if (has_newcomer_ || standing_.close.empty()) return false;
      std::erase(entries_, standing_.close.back());
      standing_.close.pop_back();
    }
    entries_.push_back(&entry);
    if (field_.cost(entries_, kLeastRounds) > deadline.left()) {
      entries_.pop_back();
      return false;
    }
    has_newcomer_ = true;
    return true;
  }

  [[nodiscard]] bool has_newcomer() const { return has_newcomer_; }

  void run(const Deadlines& time) {
    std::ranges::sort(entries_, {}, &Entry::rank);
    for (int round = 0;; ++round) {
      update();
      if (entries_.size() < 2) break;
      const bool owed = std::ranges::any_of(entries_, [&](const Entry* entry) {
        return entry != standing_.leader && !has_verdict(over_leader(*entry));
      });
      if (field_.cost(entries_) > (owed ? time.last : time.planned).left()) break;
      // The search for settings comes back to those that stay close.
      if (!owed && round >= std::max(4, rounds_to_resolve(field_.race().noise()) / 6)) break;
      field_.play(entries_);
    }
    keep_closest();
  }

 private:
  [[nodiscard]] std::optional<Comparison> over_leader(const Entry& entry) const {
    return field_.compare(entry, *standing_.leader);
  }

  void update() {
    std::erase_if(entries_, [](const Entry* entry) { return entry->has_failed(); });
    Entry*& leader = standing_.leader;
    // Only an entry that has been checked may succeed it.
    while (leader->has_failed() && !entries_.empty()) {
      if (field_.start(*entries_.front())) {
        leader = entries_.front();
      } else {
        entries_.erase(entries_.begin());
      }
    }
    for (Entry* entry : entries_) {
      if (entry == leader) continue;
      const bool takes_over = entry->rank > leader->rank ? has_earned(field_, *entry, *leader)
                                                         : has_verdict(over_leader(*entry)) &&
                                                               !has_earned(field_, *leader, *entry);
      if (takes_over) leader = entry;
    }
    std::erase_if(entries_, [&](Entry* entry) {
      // One that would win a tie is out only once the leader has plainly gained on it.
      const bool out =
          entry != leader && (entry->rank < leader->rank ? is_gain(field_.compare(*leader, *entry))
                                                         : is_hopeless(over_leader(*entry)));
      if (out && !entry->kept) entry->instance.reset();
      return out;
    });
  }

  void keep_closest() {
    constexpr std::size_t kMostClose = 3;
    std::erase(entries_, standing_.leader);
    std::ranges::sort(entries_, std::greater{}, [&](const Entry* entry) {
      const auto speed = over_leader(*entry);
      return speed ? speed->speedup.value : 0;
    });
    for (; entries_.size() > kMostClose; entries_.pop_back()) {
      if (!entries_.back()->kept) entries_.back()->instance.reset();
    }
    standing_.close = entries_;
  }

  Field& field_;
  Standing& standing_;
  Entries entries_;
  bool has_newcomer_ = false;
};

}  // namespace

bool is_gain(const std::optional<Comparison>& comparison) {
  return comparison && has_verdict(comparison) && comparison->speedup.low > 1 &&
         comparison->speedup.value >= kLeastGain;
}

bool is_hopeless(const std::optional<Comparison>& comparison) {
  if (!comparison) return false;
  const Ratio& speed = comparison->speedup;
  if (has_verdict(comparison)) return speed.high < kProcessBias;
  // The sooner it is dropped, the more room there must be for bad luck.
  return speed.high * speed.high / speed.value <
         0.65 + (0.15 * static_cast<double>(comparison->rounds));
}

bool has_earned(const Field& field, const Entry& entry, const Entry& simpler) {
  const auto comparison = field.compare(entry, simpler);
  if (!has_verdict(comparison) || !comparison) return false;
  if (simpler.earlier) return is_gain(comparison);
  return comparison->leans_faster() && comparison->speedup.value >= kLeastGain;
}

int rounds_to_resolve(const Noise& noise) {
  return static_cast<int>(std::clamp(std::pow(2 * noise.likely() / 0.05, 2), 5.0, 150.0));
}

void contest(Field& field, Standing& standing, const Entries& challengers, const Deadlines& time) {
  for (auto next = challengers.begin(); next != challengers.end();) {
    Heat heat(field, standing);
    const auto first = next;
    while (next != challengers.end() &&
           heat.admit(**next, next == challengers.begin() ? time.last : time.planned)) {
      ++next;
    }
    if (heat.has_newcomer()) {
      const auto share =
          static_cast<double>(next - first) / static_cast<double>(challengers.end() - first);
      heat.run(time.slice(share));
    } else if (next != challengers.end()) {
      Entry& entry = **next++;
      if (!entry.started) entry.trial.detail = "there was no time left for it";
    }
  }
}

Entry& start_modestly(Field& field, Entry& entry, bool overrun) {
  Entry* last = &entry;
  const Space space = space_for(field.tuning, entry.candidate);
  field.start(entry, nullptr, overrun);
  for (const Settings& settings : fallbacks(space, entry.candidate.settings)) {
    const Verdict verdict = last->trial.verdict;
    // Only the model as given is worth running unbatched when batches change its answers.
    if (verdict != Verdict::over_limit && (verdict != Verdict::inaccurate || !overrun)) break;
    last = &field.vary(entry, settings, GainSource::batching);
    field.start(*last, nullptr, overrun);
  }
  return *last;
}

}  // namespace ortune
