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

}  // namespace

Size Symbols::declared(const std::string& name) {
  ++count_;
  // Exporters write these for a size that has no name.
  if (!name.empty() && name != "?" && name != "None") names_[count_] = name;
  return {1, {leader(count_)}};
}

int Symbols::leader(int symbol) const {
  while (same_as_.contains(symbol)) symbol = same_as_.at(symbol);
  return symbol;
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
  if (b.factor <= 0 || (!a.is_known() && a.factor % b.factor != 0) ||
      !std::ranges::includes(a.symbols, b.symbols)) {
    return derived('/', a, b);
  }
  Size result{a.factor / b.factor};
  std::ranges::set_difference(a.symbols, b.symbols, std::back_inserter(result.symbols));
  return result;
}

Size Symbols::capped(const Size& size, std::int64_t limit) {
  Size result = derived('<', size, {limit});
  uncapped_[result] = size;
  return result;
}

void Symbols::note_meeting(const Size& a, const Size& b) {
  const auto named_apart = [&](const Size& size, const Size& other) {
    std::map<std::string, int> found;
    for (const int symbol : size.symbols) {
      if (names_.contains(symbol) && !std::ranges::binary_search(other.symbols, symbol)) {
        found[names_.at(symbol)] = symbol;
      }
    }
    return found;
  };
  const auto theirs = named_apart(b, a);
  for (const auto& [name, symbol] : named_apart(a, b)) {
    if (!theirs.contains(name)) continue;
    const int first = leader(symbol);
    const int second = leader(theirs.at(name));
    if (first == second) continue;
    same_as_[std::max(first, second)] = std::min(first, second);
    learnt_ = true;
  }
}

Size Symbols::broadcast(const Size& a, const Size& b) {
  if (a == b || b.is(1)) return a;
  if (a.is(1) || b.is_known()) return b;
  if (a.is_known()) return a;

  std::set<Size> all;
  for (const Size& size : {a, b}) {
    const auto found = members_.find(size);
    all.merge(found == members_.end() ? std::set{size} : std::set(found->second));
  }
  const auto uncapped = [&](const Size& size) {
    return uncapped_.contains(size) ? uncapped_.at(size) : size;
  };
  for (const Size& one : all) {
    for (const Size& other : all) note_meeting(uncapped(one), uncapped(other));
  }
  // Beyond its limit, a capped size does not broadcast with the size itself.
  std::erase_if(all, [&, before = all](const Size& size) {
    return uncapped(size) != size && before.contains(uncapped(size));
  });
  if (all.size() == 1) return *all.begin();
  constexpr std::size_t kMostMembers = 16;
  if (all.size() > kMostMembers) return any_size();
  const auto [entry, is_new] = unions_.try_emplace(all);
  if (is_new) members_[entry->second = any_size()] = all;
  return entry->second;
}

bool Symbols::restart() {
  if (!learnt_) return false;
  Symbols fresh;
  fresh.same_as_ = std::move(same_as_);
  *this = std::move(fresh);
  return true;
}

}  // namespace ortune
