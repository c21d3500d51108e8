#include "schema/schema.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "base/named.h"
#include "schema/table.h"

namespace ortune {

std::string OptionField::flag_name() const {
  if (!flag.empty()) return std::string(flag);
  std::string dashed = "--" + std::string(name);
  std::ranges::replace(dashed, '_', '-');
  return dashed;
}

std::string OptionField::expected() const {
  const std::string range = most == std::numeric_limits<int>::max()
                                ? fmt::format("from {} up", least)
                                : fmt::format("from {} to {}", least, most);
  switch (kind) {
    case OptionKind::flag: return "true or false";
    case OptionKind::integer: return "a whole number " + range;
    case OptionKind::bytes: return "a whole number of bytes";
    case OptionKind::number: return "a number";
    case OptionKind::share: return "a number from 0 to 1";
    case OptionKind::seconds: return "a positive number of seconds";
    case OptionKind::text: return "a text";
    case OptionKind::path: return "a path";
    case OptionKind::choice: return fmt::format("one of {}", fmt::join(choices, ", "));
    case OptionKind::texts: return "a list of texts";
    case OptionKind::providers: return "a provider, or a list of them";
    case OptionKind::sizes: return "a list of whole numbers " + range;
    case OptionKind::channels: return "three numbers, or one for all channels";
    case OptionKind::text_by_choice:
      return fmt::format("a mapping to texts, each key one of {}", fmt::join(choices, ", "));
    case OptionKind::number_by_name: return "a mapping from names to numbers";
    case OptionKind::shape_by_name: return "a mapping from input names to shapes";
    case OptionKind::range_by_name:
      return "a mapping from dimension names to a size, or to the least, usual and largest";
    case OptionKind::recipe: return "a list of rewrite names";
    case OptionKind::nested: return "a mapping of options by name";
    case OptionKind::unset: break;
  }
  return {};
}

bool OptionField::in_range(const OptionValue& value) const {
  const auto fits = [&](std::int64_t number) { return number >= least && number <= most; };
  if (kind == OptionKind::integer) return fits(std::get<std::int64_t>(value));
  return kind != OptionKind::sizes || std::ranges::all_of(std::get<std::vector<int>>(value), fits);
}

Schema::Schema(std::string_view heading, const void* default_options,
               std::initializer_list<OptionRows> rows)
    : title(heading), defaults(default_options) {
  OptionRows all = joined(rows);
  fields = std::move(all.fields);
  member_count = std::set(all.members.begin(), all.members.end()).size();
}

const OptionField* Schema::find(std::string_view name) const { return find_named(fields, name); }

std::ptrdiff_t Schema::offset_of(const OptionField& field) const {
  return static_cast<const char*>(field.member) - static_cast<const char*>(defaults);
}

OptionRows joined(std::initializer_list<OptionRows> parts) {
  OptionRows all;
  for (const OptionRows& part : parts) {
    all.fields.insert(all.fields.end(), part.fields.begin(), part.fields.end());
    all.members.insert(all.members.end(), part.members.begin(), part.members.end());
  }
  return all;
}

OptionRows rows_at(const Schema& table, const void* part) {
  OptionRows rows{table.fields, {part}};
  for (OptionField& field : rows.fields) {
    field.member = static_cast<const char*>(part) + table.offset_of(field);
  }
  return rows;
}

}  // namespace ortune
