#include "graph/shapes/size.h"

#include <algorithm>
#include <iterator>
#include <numeric>

namespace ortune {
namespace {

/// Arithmetic on such numbers cannot overflow.
bool is_small(const Size& size) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 31U;
  constexpr std::size_t kMostSymbols = 16;
  return size.factor > -kLimit && size.factor < kLimit && size.symbols.size() < kMostSymbols;
}

bool divides(const Size& part, const Size& whole) {
  return part.factor > 0 && whole.factor % part.factor == 0 &&
         std::ranges::includes(whole.symbols, part.symbols);
}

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

Symbols Symbols::nested() const {
  Symbols inner(nothing_empty_);
  inner.count_ = count_;
  return inner;
}

Sizes Symbols::any_shape(std::size_t rank) {
  Sizes shape(rank);
  std::ranges::generate(shape, [&] { return any_size(); });
  return shape;
}

Sizes Symbols::broadcast_shapes(Sizes a, Sizes b) {
  if (a.size() < b.size()) a.swap(b);
  const std::size_t offset = a.size() - b.size();
  for (std::size_t i = 0; i < b.size(); ++i) a[offset + i] = broadcast(a[offset + i], b[i]);
  return a;
}

bool Symbols::is_positive(const Size& size) const {
  return size.factor > 0 && (size.is_known() || (nothing_empty_ && size.is_never_negative()));
}

Size Symbols::derived(char operation, const Size& a, const Size& b) {
  const auto [entry, is_new] = derived_.try_emplace({operation, a, b});
  if (is_new) {
    entry->second = a.is_never_negative() && b.is_never_negative() ? any_size() : any_integer();
  }
  return entry->second;
}

Size Symbols::sum(const Size& a, const Size& b) {
  if (a.is(0) || b.is(0)) return a.is(0) ? b : a;
  if (a.symbols != b.symbols || !is_small(a) || !is_small(b)) {
    return derived('+', std::min(a, b), std::max(a, b));
  }
  return a.factor == -b.factor ? Size{0} : Size{a.factor + b.factor, a.symbols};
}

Size Symbols::product(const Size& a, const Size& b) {
  if (a.is(0) || b.is(0)) return {0};
  if (!is_small(a) || !is_small(b)) return derived('*', a, b);
  Size result{a.factor * b.factor};
  std::ranges::merge(a.symbols, b.symbols, std::back_inserter(result.symbols));
  return result;
}

Size Symbols::product(std::span<const Size> sizes) {
  Size result;
  for (const Size& size : sizes) result = product(result, size);
  return result;
}

Size Symbols::quotient(const Size& a, const Size& b) {
  if (!divides(b, a) && (!a.is_known() || !b.is_known() || b.factor <= 0)) {
    return derived('/', a, b);
  }
  Size result{a.factor / b.factor};
  std::ranges::set_difference(a.symbols, b.symbols, std::back_inserter(result.symbols));
  return result;
}

Size Symbols::rest(const Size& total, const Size& given) {
  if (divides(given, total) || !is_positive(total) || !is_positive(given)) {
    return quotient(total, given);
  }
  Size result = derived('r', total, given);
  rests_[result.symbols[0]] = {total, given};
  return settled(result);
}

Size Symbols::capped(const Size& size, std::int64_t limit) {
  Size result = derived('<', size, {limit});
  uncapped_[result] = size;
  return result;
}

Size Symbols::unless_zero(const Size& size, const Size& otherwise) {
  // A broadcast is 0 if any of its members is.
  const std::set<Size> members = members_of(otherwise);
  const bool zero_together = std::ranges::any_of(
      members, [&](const Size& each) { return std::ranges::includes(each.symbols, size.symbols); });
  return is_positive(size) || size == otherwise || zero_together ? size
                                                                 : derived('0', size, otherwise);
}

std::set<Size> Symbols::members_of(const Size& size) {
  const auto found = members_.find(size);
  if (found == members_.end()) return {size};
  std::set<Size> members;
  for (const Size& each : found->second) members.insert(settled(each));
  return members;
}

Size Symbols::broadcast(const Size& a, const Size& b) {
  if (a == b || b.is(1)) return a;
  if (a.is(1) || b.is_known()) return b;
  if (a.is_known()) return a;

  std::set<Size> all = members_of(a);
  all.merge(members_of(b));
  // Beyond its limit, a capped size does not broadcast with the size itself.
  std::erase_if(all, [&, before = all](const Size& size) {
    return uncapped_.contains(size) && before.contains(settled(uncapped_.at(size)));
  });
  if (all.size() == 1) return *all.begin();
  for (const Size& size : {a, b}) {
    if (members_of(size) == all) return size;
  }
  constexpr std::size_t kMostMembers = 64;
  if (all.size() > kMostMembers) return any_size();
  const auto [entry, is_new] = unions_.try_emplace(all);
  if (is_new) members_[entry->second = any_size()] = all;
  return settled(entry->second);
}

Size Symbols::settled(const Size& size) {
  const auto is_learnt = [&](int symbol) { return learnt_.contains(symbol); };
  if (std::ranges::none_of(size.symbols, is_learnt)) return size;
  Size result{size.factor};
  for (const int symbol : size.symbols) {
    if (is_learnt(symbol)) learnt_[symbol] = settled(learnt_[symbol]);
    result = product(result, is_learnt(symbol) ? learnt_[symbol] : Size{1, {symbol}});
  }
  return result;
}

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
