#include "cli/option_flags.h"

#include <algorithm>
#include <cmath>

#include "base/strings.h"
#include "cli/text.h"
#include "cli/values.h"
#include "ortune/cache.h"

namespace ortune::cli {
namespace {

std::string placeholder_of(const OptionField& field) {
  if (!field.placeholder.empty()) return std::string(field.placeholder);
  switch (field.kind) {
    case OptionKind::integer: return "N";
    case OptionKind::bytes: return "SIZE";
    case OptionKind::number:
    case OptionKind::share: return "X";
    case OptionKind::seconds: return "TIME";
    case OptionKind::path: return "PATH";
    case OptionKind::choice: return join(field.choices, "|");
    case OptionKind::providers: return "NAME[:KEY=VALUE,...]";
    case OptionKind::sizes: return "SIZES|none";
    case OptionKind::channels: return "R,G,B";
    case OptionKind::shape_by_name: return "INPUT:1x3x224x224";
    case OptionKind::range_by_name: return "NAME=MIN:OPT:MAX";
    default: return "TEXT";
  }
}

/// For a flag that is given once.
OptionValue parse_single(const OptionField& field, const std::string& text) {
  const std::string flag = field.flag_name();
  const std::string hint = "give " + field.expected();
  switch (field.kind) {
    case OptionKind::integer: {
      const double number = parse_number(flag, text, hint);
      if (number != std::floor(number) || number < static_cast<double>(field.least) ||
          number > static_cast<double>(field.most)) {
        reject_value(flag, text, hint);
      }
      return static_cast<std::int64_t>(number);
    }
    case OptionKind::bytes: return static_cast<std::int64_t>(parse_size(text));
    case OptionKind::number: return parse_number(flag, text, hint);
    case OptionKind::share: return parse_share(flag, text);
    case OptionKind::seconds: return parse_duration(flag, text).count();
    case OptionKind::sizes: return text == "none" ? std::vector<int>() : parse_sizes(flag, text);
    case OptionKind::channels: return parse_channels(flag, text);
    case OptionKind::choice:
      if (std::ranges::count(field.choices, text) == 0) reject_value(flag, text, hint);
      return text;
    default: return text;
  }
}

/// For a flag that may be repeated.
OptionValue parse_repeated(const OptionField& field, const Words& texts) {
  if (field.kind == OptionKind::shape_by_name) {
    std::map<std::string, Shape> shapes;
    for (const std::string& text : texts) parse_shapes(field.flag_name(), text, shapes);
    return shapes;
  }
  if (field.kind == OptionKind::range_by_name) {
    std::map<std::string, DimensionRange> dims;
    for (const std::string& text : texts) parse_dims(text, dims);
    return dims;
  }
  return texts;
}

void add_flag(const Flags& flags, const OptionField& field, const SetOption& set) {
  const std::string flag = field.flag_name();
  if (flags.has(flag)) return;
  const std::string help(field.help);
  switch (field.kind) {
    case OptionKind::flag:
      // `--no-NAME` is of use only if something else can turn the option on.
      if (field.is(mark::kToml) || field.default_value() != OptionValue(false)) {
        flags.on_off(flag.substr(2), [&field, set](bool on) { set(field.name, on); }, help);
      } else {
        flags.toggle(flag, [&field, set] { set(field.name, true); }, help);
      }
      break;
    case OptionKind::texts:
    case OptionKind::providers:
    case OptionKind::shape_by_name:
    case OptionKind::range_by_name:
      flags.list(
          flag, placeholder_of(field),
          [&field, set](const Words& texts) { set(field.name, parse_repeated(field, texts)); },
          help);
      break;
    default:
      flags.value(
          flag, placeholder_of(field),
          [&field, set](const std::string& text) { set(field.name, parse_single(field, text)); },
          help);
  }
}

}  // namespace

SetOption into(OptionValues& values) {
  return [&values](std::string_view name, const OptionValue& value) {
    values = OptionValues().with(name, value).over(values);
  };
}

void add_flags(const Flags& command, const Schema& schema, const SetOption& set) {
  const Flags flags = command.under(std::string(schema.title));
  for (const OptionField& field : schema.fields) {
    if (!field.is(mark::kNoFlag | mark::kInternal)) add_flag(flags, field, set);
  }
}

void add_flags(const Flags& flags, const Schema& schema,
               std::initializer_list<std::string_view> names, const SetOption& set) {
  for (const std::string_view name : names) add_flag(flags, *schema.find(name), set);
}

}  // namespace ortune::cli
