#pragma once

#include "schema/schema.h"

namespace ortune::test {

/// A value that is not the field's default. Its names fit unary_graph().
inline OptionValue unusual_value(const OptionField& field) {
  const OptionValue usual = field.default_value();
  switch (field.kind) {
    case OptionKind::flag: return usual != OptionValue(true);
    case OptionKind::integer:
    case OptionKind::bytes: return std::int64_t{7};
    case OptionKind::number:
    case OptionKind::share:
    case OptionKind::seconds: return 0.25;
    case OptionKind::text:
    case OptionKind::path: return std::string(field.name == "plan" ? "none" : "ünusual");
    case OptionKind::choice: return field.choices[usual == OptionValue(field.choices[0]) ? 1 : 0];
    case OptionKind::texts: return std::vector<std::string>{"a", "b"};
    case OptionKind::providers: return std::vector<std::string>{"cuda:device_id=1", "cpu"};
    case OptionKind::sizes: return std::vector<int>{2, 8};
    case OptionKind::channels: return std::array{0.25, 0.5, 0.75};
    case OptionKind::text_by_choice:
      return std::map<std::string, std::string>{{field.choices[1], "a"}};
    case OptionKind::number_by_name: return std::map<std::string, double>{{"y", 0.5}};
    case OptionKind::shape_by_name: return std::map<std::string, Shape>{{"x", {3, 4}}};
    case OptionKind::range_by_name:
      return std::map<std::string, DimensionRange>{{"batch", {1, 2, 4}}};
    case OptionKind::recipe:
      return Recipe{{Rewrite{"fuse"}, Rewrite{"int8", "decoder", R"({"a":1})"}}, "[1]"};
    case OptionKind::nested: return OptionValues().with("threads", std::int64_t{0});
    case OptionKind::unset: break;
  }
  return {};
}

}  // namespace ortune::test
