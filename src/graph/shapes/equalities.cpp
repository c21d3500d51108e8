// What follows for sizes from the operators that demand equal ones.

#include <algorithm>
#include <iterator>
#include <numeric>

#include "graph/shapes/size.h"

namespace ortune {
namespace {

/// Divides two positive sizes by all that they share.
void cancel(Size& a, Size& b) {
  const std::int64_t common = std::gcd(a.factor, b.factor);
  Size left{a.factor / common};
  Size right{b.factor / common};
  std::ranges::set_difference(a.symbols, b.symbols, std::back_inserter(left.symbols));
  std::ranges::set_difference(b.symbols, a.symbols, std::back_inserter(right.symbols));
  a = std::move(left);
  b = std::move(right);
}

}  // namespace

void Symbols::note_equal(const Size& a, const Size& b) {
  Size left = settled(a);
  Size right = settled(b);
  if (!nothing_empty_ || left == right || !is_positive(left) || !is_positive(right)) return;
  constexpr int kMostRests = 8;
  for (int i = 0; i < kMostRests && (drop_rest(left, right) || drop_rest(right, left)); ++i) {
    cancel(left, right);
  }
  if (solve(left, right)) {
    for (auto rest = rests_.begin(); rest != rests_.end();) {
      Size total = settled(rest->second.first);
      Size given = settled(rest->second.second);
      cancel(total, given);
      if (given.is(1)) solve({1, {rest->first}}, total);
      rest = given.is(1) ? rests_.erase(rest) : std::next(rest);
    }
  }
  solve(a, b);
}

/// Puts the total in the place of one rest, and multiplies the other side by its divisor.
bool Symbols::drop_rest(Size& side, Size& other) {
  const auto symbol =
      std::ranges::find_if(side.symbols, [&](int each) { return rests_.contains(each); });
  if (symbol == side.symbols.end()) return false;
  const auto& [total, given] = rests_.at(*symbol);
  side.symbols.erase(symbol);
  side = product(side, settled(total));
  other = product(other, settled(given));
  return true;
}

bool Symbols::solve(Size a, Size b) {
  a = settled(a);
  b = settled(b);
  cancel(a, b);
  if (a == b) return false;
  if (a.is_known() || (!b.is_known() && a.symbols.back() < b.symbols.back())) std::swap(a, b);
  if (a.factor == 1 && a.symbols.size() == 1) {
    learnt_[a.symbols[0]] = b;
    return true;
  }
  return pair_off(a, b) || pair_off(b, a);
}

/// A broadcast is at least each of its members. So if the product of some broadcasts equals that of
/// a member of each, they equal those members.
bool Symbols::pair_off(const Size& larger, const Size& smaller) {
  if (larger.factor != smaller.factor || larger.symbols.size() != smaller.symbols.size()) {
    return false;
  }
  std::vector<int> left = smaller.symbols;
  std::vector<std::pair<Size, Size>> pairs;
  for (const int symbol : larger.symbols) {
    const Size whole{1, {symbol}};
    const auto part = std::ranges::find_if(left, [&](int each) {
      return std::ranges::includes(members_of(whole), members_of({1, {each}}));
    });
    if (part == left.end()) return false;
    pairs.emplace_back(whole, Size{1, {*part}});
    left.erase(part);
  }
  for (const auto& [whole, part] : pairs) solve(whole, part);
  return !pairs.empty();
}

}  // namespace ortune
