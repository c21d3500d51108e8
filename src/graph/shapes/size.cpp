#include "graph/shapes/size.h"

#include <algorithm>
#include <iterator>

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

}  // namespace

Symbols Symbols::nested() const {
  Symbols inner(nothing_empty_);
  inner.count_ = count_;
  return inner;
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

}  // namespace ortune
