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

/// `0.485,0.456,0.406`, or one number for all three channels.
std::array<double, 3> parse_channels(std::string_view flag, std::string_view text) {
  const char* hint = "give one number, or three as `0.485,0.456,0.406`";
  const Words words = split(text, ',');
  if (words.size() != 1 && words.size() != 3) reject_value(flag, text, hint);
  const auto at = [&](std::size_t i) { return parse_number(flag, words[i % words.size()], hint); };
  return {at(0), at(1), at(2)};
}

/// Each text is like `x:1x3x224x224,mask:[1,64]`.
std::map<std::string, Shape> parse_shapes(std::string_view flag, const Words& texts) {
  const char* hint = "write `NAME:1x3x224x224` or `NAME:[1,3,224,224]`, with commas between inputs";
  std::map<std::string, Shape> shapes;
  for (const std::string& text : texts) {
    for (std::string_view rest = text; !rest.empty();) {
      std::size_t end = rest.find(',');
      if (rest.find('[') < end) end = rest.find(',', rest.find(']'));
      const std::string_view entry = rest.substr(0, end);
      rest.remove_prefix(std::min(rest.size(), entry.size() + 1));
      // Names from TensorFlow end in `:0`, so the last colon is the one that counts.
      const std::size_t colon = entry.rfind(':');
      if (colon == std::string_view::npos || colon == 0) reject_value(flag, text, hint);
      shapes[std::string(entry.substr(0, colon))] = parse_shape(entry.substr(colon + 1));
    }
  }
  return shapes;
}

/// Each text is like `batch=1:8:64,length=128`.
std::map<std::string, DimensionRange> parse_dims(std::string_view flag, const Words& texts) {
  const char* hint = "write `NAME=MIN:OPT:MAX`, such as `batch=1:8:64`, or `NAME=SIZE`";
  std::map<std::string, DimensionRange> dims;
  for (const std::string& text : texts) {
    for (const std::string& entry : split(text, ',')) {
      const std::size_t equals = entry.rfind('=');
      if (equals == std::string::npos || equals == 0) reject_value(flag, text, hint);
      dims[entry.substr(0, equals)] = parse_range(entry.substr(equals + 1));
    }
  }
  return dims;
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
  if (field.kind == OptionKind::shape_by_name) return parse_shapes(field.flag_name(), texts);
  if (field.kind == OptionKind::range_by_name) return parse_dims(field.flag_name(), texts);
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
