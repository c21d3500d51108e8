#pragma once

// Flags made from the field tables.

#include <functional>
#include <initializer_list>
#include <string_view>

#include "cli/parser.h"
#include "schema/schema.h"
#include "workflows/option_tables.h"

namespace ortune::cli {

/// Takes the value of a flag, by the name of its option.
using SetOption = std::function<void(std::string_view name, const OptionValue& value)>;

SetOption into(OptionValues& values);

/// For a struct that has a table.
template <class Options>
SetOption into(Options& options) {
  return [&options](std::string_view name, const OptionValue& value) {
    options = OptionValues().with(name, value).as(options);
  };
}

/// Declares a flag for each field of `schema`, under its title. A flag that the command has already
/// is left as it is, so tables may overlap.
void add_flags(const Flags& command, const Schema& schema, const SetOption& set);

/// The same for some of the fields, under the heading that `flags` has.
void add_flags(const Flags& flags, const Schema& schema,
               std::initializer_list<std::string_view> names, const SetOption& set);

}  // namespace ortune::cli
