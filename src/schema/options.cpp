#include "schema/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/json.h"
#include "ortune/error.h"
#include "schema/schema.h"

namespace ortune {
namespace {

/// Writes each alternative of OptionValue in the form that ValueReader takes.
struct ValueWriter {
  template <class T>
  Json operator()(const T& value) const {
    return Json(value);
  }
  Json operator()(std::monostate /*unset*/) const { return {}; }
  Json operator()(const OptionValues& values) const { return values.json(); }

  Json operator()(const std::map<std::string, DimensionRange>& ranges) const {
    Json object = Json::object();
    for (const auto& [name, range] : ranges) object[name] = {range.min, range.opt, range.max};
    return object;
  }

  Json operator()(const Recipe& recipe) const {
    Json rewrites = Json::array();
    for (const Rewrite& each : recipe.rewrites) {
      const Json whole{
          {"name", each.name}, {"module", each.module}, {"parameters", each.parameters}};
      rewrites.push_back(each == Rewrite{.name = each.name} ? Json(each.name) : whole);
    }
    if (recipe.samples.empty()) return rewrites;
    return {{"rewrites", rewrites}, {"samples", recipe.samples}};
  }
};

/// Checks the JSON for one field, and converts it.
class ValueReader {
 public:
  ValueReader(const OptionField& field, const Json& whole) : field_(field), whole_(whole) {}

  [[nodiscard]] OptionValue value() const {
    switch (field_.kind) {
      case OptionKind::flag: expect(whole_.is_boolean()); return whole_.get<bool>();
      case OptionKind::integer:
      case OptionKind::bytes: return integer(whole_, field_.capacity);
      case OptionKind::number:
      case OptionKind::share: return number(whole_);
      case OptionKind::seconds: expect(number(whole_) > 0 && whole_ < 1e7); return number(whole_);
      case OptionKind::text:
      case OptionKind::path: return text(whole_);
      case OptionKind::choice: return choice(text(whole_));
      case OptionKind::texts:
      case OptionKind::providers: return list(whole_, &ValueReader::text);
      case OptionKind::sizes: return list(whole_, &ValueReader::size);
      case OptionKind::channels: return channels();
      case OptionKind::text_by_choice: return mapping(&ValueReader::text);
      case OptionKind::number_by_name: return mapping(&ValueReader::number);
      case OptionKind::shape_by_name: return mapping(&ValueReader::shape);
      case OptionKind::range_by_name: return mapping(&ValueReader::range);
      case OptionKind::recipe: return recipe();
      case OptionKind::nested: return OptionValues::from_json(whole_);
      case OptionKind::unset: break;
    }
    return {};
  }

 private:
  template <class T>
  using Read = T (ValueReader::*)(const Json&) const;

  void expect(bool holds) const {
    if (holds) return;
    throw Error(ErrorCode::invalid_argument, fmt::format("`{}` is not valid", field_.name),
                fmt::format("its value is {:.200}", dump_json(whole_)),
                "give " + field_.expected());
  }

  [[nodiscard]] std::int64_t integer(const Json& value, std::int64_t most) const {
    expect(value.is_number_integer() && value.get<std::int64_t>() >= 0 &&
           value.get<std::int64_t>() <= most);
    return value.get<std::int64_t>();
  }

  [[nodiscard]] int size(const Json& value) const {
    return static_cast<int>(integer(value, std::numeric_limits<int>::max()));
  }

  [[nodiscard]] double number(const Json& value) const {
    expect(value.is_number());
    return value.get<double>();
  }

  [[nodiscard]] std::string text(const Json& value) const {
    expect(value.is_string());
    return value.get<std::string>();
  }

  [[nodiscard]] std::string choice(std::string name) const {
    expect(std::ranges::count(field_.choices, name) > 0);
    return name;
  }

  [[nodiscard]] std::string word(const Json& value) const {
    return value.is_number_integer() ? dump_json(value) : text(value);
  }

  // Each of these is a number, a list of numbers, or a text as on the command line.
  [[nodiscard]] Shape shape(const Json& value) const {
    const std::vector<std::string> sizes = list(value, &ValueReader::word);
    return sizes.empty() ? Shape() : parse_shape(fmt::to_string(fmt::join(sizes, "x")));
  }
  [[nodiscard]] DimensionRange range(const Json& value) const {
    return parse_range(fmt::to_string(fmt::join(list(value, &ValueReader::word), ":")));
  }

  [[nodiscard]] std::array<double, 3> channels() const {
    if (whole_.is_number()) return {number(whole_), number(whole_), number(whole_)};
    expect(whole_.is_array() && whole_.size() == 3);
    return {number(whole_[0]), number(whole_[1]), number(whole_[2])};
  }

  [[nodiscard]] Rewrite rewrite(const Json& value) const {
    if (!value.is_object()) return {.name = text(value)};
    return {text(member(value, "name")), text(member(value, "module")),
            text(member(value, "parameters"))};
  }

  [[nodiscard]] Recipe recipe() const {
    const bool sampled = whole_.contains("samples");
    Recipe made{list(sampled ? member(whole_, "rewrites") : whole_, &ValueReader::rewrite)};
    if (sampled) made.samples = text(member(whole_, "samples"));
    return made;
  }

  /// One item may stand for a list of it.
  template <class T>
  [[nodiscard]] std::vector<T> list(const Json& value, Read<T> read) const {
    if (!value.is_array()) return {(this->*read)(value)};
    std::vector<T> items;
    for (const Json& item : value) items.push_back((this->*read)(item));
    return items;
  }

  template <class T>
  [[nodiscard]] std::map<std::string, T> mapping(Read<T> read) const {
    expect(whole_.is_object());
    std::map<std::string, T> items;
    for (const auto& [key, item] : whole_.get_ref<const Json::object_t&>()) {
      items[field_.choices.empty() ? key : choice(key)] = (this->*read)(item);
    }
    return items;
  }

  const OptionField& field_;
  const Json& whole_;
};

const Json::object_t& members_of(const OptionValues& values) {
  return values.json().get_ref<const Json::object_t&>();
}

OptionValues filtered(const OptionValues& values, const Schema& schema, bool in_schema) {
  Json kept = Json::object();
  for (const auto& [name, value] : members_of(values)) {
    if ((schema.find(name) != nullptr) == in_schema) kept[name] = value;
  }
  return OptionValues::from_json(std::move(kept));
}

}  // namespace

OptionValues OptionValues::from_json(Json object) {
  if (!object.is_object()) {
    throw Error(ErrorCode::invalid_argument, "cannot read the options",
                "they are not a JSON object", R"(write them as {"name": value, ...}, in UTF-8)");
  }
  std::erase_if(object.get_ref<Json::object_t&>(),
                [](const auto& each) { return each.second.is_null(); });
  OptionValues values;
  if (!object.empty()) values.values_ = std::make_shared<const Json>(std::move(object));
  return values;
}

OptionValues OptionValues::parse(std::string_view json) {
  if (json.empty()) return {};
  // Copying a document recurses, so what lies deeper than any option is dropped.
  const auto shallow = [](int depth, Json::parse_event_t, const Json&) { return depth < 8; };
  return from_json(Json::parse(json, shallow, false));
}

OptionValue OptionValues::get(const OptionField& field) const {
  const Json& value = member(json(), field.name);
  return value.is_null() ? OptionValue() : ValueReader(field, value).value();
}

bool OptionValues::empty() const { return values_ == nullptr; }

bool OptionValues::has(std::string_view name) const { return json().contains(name); }

std::vector<std::string> OptionValues::names() const {
  std::vector<std::string> all;
  for (const auto& each : members_of(*this)) all.push_back(each.first);
  return all;
}

const Json& OptionValues::json() const {
  static const Json none = Json::object();
  return values_ ? *values_ : none;
}

std::string OptionValues::text() const { return dump_json(json()); }

OptionValues OptionValues::with(std::string_view name, const OptionValue& value) const {
  Json changed = json();
  changed[std::string(name)] = std::visit(ValueWriter(), value);
  return from_json(std::move(changed));
}

OptionValues OptionValues::over(const OptionValues& below) const {
  if (empty() || below.empty()) return empty() ? below : *this;
  Json merged = below.json();
  merged.merge_patch(json());
  return from_json(std::move(merged));
}

OptionValues OptionValues::only(const Schema& schema) const {
  return filtered(*this, schema, true);
}

OptionValues OptionValues::without(const Schema& schema) const {
  return filtered(*this, schema, false);
}

void OptionValues::reject_unknown(std::span<const Schema* const> schemas) const {
  if (empty()) return;
  std::vector<std::string> known;
  for (const Schema* schema : schemas) {
    for (const OptionField& field : schema->fields) {
      if (field.is(mark::kInternal) || std::ranges::count(known, field.name) > 0) continue;
      known.emplace_back(field.name);
    }
  }
  for (const std::string& name : names()) {
    if (std::ranges::count(known, name) > 0) continue;
    const std::string meant = nearest_match(name, known);
    throw Error(ErrorCode::invalid_argument, fmt::format("unknown option `{}`", name),
                "this call does not take it",
                meant.empty() ? fmt::format("it takes {}", fmt::join(known, ", "))
                              : fmt::format("did you mean `{}`?", meant));
  }
}

OptionValues OptionValues::written(const Schema& schema, const void* options, bool with_defaults) {
  Json object = Json::object();
  for (const OptionField& field : schema.fields) {
    const OptionValue value =
        field.get(static_cast<const char*>(options) + schema.offset_of(field));
    if (with_defaults || value != field.default_value()) {
      object[std::string(field.name)] = std::visit(ValueWriter(), value);
    }
  }
  return from_json(std::move(object));
}

void OptionValues::read(const Schema& schema, void* options) const {
  if (empty()) return;
  for (const OptionField& field : schema.fields) {
    if (has(field.name)) {
      field.set(static_cast<char*>(options) + schema.offset_of(field), get(field));
    }
  }
}

}  // namespace ortune
