#pragma once

// Each provider has one file that fills in these structs. Validation, help, the manual and the
// tuner all read them.

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include "ortune/hardware.h"

namespace ortune {

struct OptionType {
  enum class Kind { flag, integer, bytes, choice, text };

  Kind kind = Kind::text;
  std::int64_t least = 0;
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
  std::string_view choices;  ///< Separated by `|`. For Kind::text, the allowed words.

  /// A flag is off, and a choice takes its first value. Other kinds have no default.
  [[nodiscard]] constexpr std::string_view usual_default() const {
    if (kind == Kind::choice) return choices.substr(0, choices.find('|'));
    return kind == Kind::flag ? "false" : "";
  }
};

inline constexpr OptionType kFlag{OptionType::Kind::flag};
inline constexpr OptionType kBytes{OptionType::Kind::bytes};
inline constexpr OptionType kText{OptionType::Kind::text};

constexpr OptionType integer(std::int64_t least,
                             std::int64_t most = std::numeric_limits<std::int32_t>::max()) {
  return {OptionType::Kind::integer, least, most};
}

constexpr OptionType one_of(std::string_view choices) {
  return {.kind = OptionType::Kind::choice, .choices = choices};
}

/// What an option means to ortune itself.
enum class Role {
  none,
  // ortune supplies these values unless the user sets them.
  cache_folder,
  cache_switch,
  min_shapes,
  opt_shapes,
  max_shapes,
  threads,
  // ortune only reads these.
  device_index,
  device_kind,
  graph_capture,
  static_shapes,
  plugin_library,
  plugin_name,
};

struct OptionSpec {
  std::string_view key;
  OptionType type;
  std::string_view value = type.usual_default();  ///< The default; empty if there is none.
  std::string_view help;
  int since = 20;  ///< The first release 1.N that has it.
  /// Sent even when it is not set, because ONNX Runtime's own default is another, or varies.
  bool always = false;
  bool lossy = false;       ///< A value other than the default may lower precision.
  std::string_view tuning;  ///< The values that `tune` tries, separated by `|`.
  Role role = Role::none;
  std::string_view session_key;  ///< It is sent as this entry of the session's configuration.
  /// How it is encoded in the single integer argument of Route::symbol. A flag sets `bits[0]`, a
  /// number is multiplied by `bits[0]`, and the Nth choice sets `bits[N]`.
  std::array<std::uint32_t, 4> bits{};
};

/// Which call of ONNX Runtime's API adds the provider to a session.
enum class Route { none, by_name, cuda, tensorrt, cann, dnnl, openvino, symbol, plugin };

/// How a provider spells `true`. Some silently read any other spelling as `false`.
enum class Booleans { digits, lower_case, capitalised };

/// The fields that hold lists separate their entries with spaces.
struct ProviderSpec {
  std::string_view name;
  std::string_view title;
  std::string_view ort_name;
  std::string_view systems;
  std::optional<Vendor> vendor;  ///< It needs a device of this vendor.
  std::string_view flavours;     ///< The official runtimes and plugins that hold it, best first.
  int until = 0;                 ///< The first release 1.N that no longer has it.

  Route route = Route::by_name;
  std::string_view short_name;  ///< For Route::by_name.
  int route_since = 20;         ///< Releases before 1.N use Route::symbol instead.
  std::string_view symbol;
  Booleans booleans = Booleans::digits;

  std::string_view library;  ///< The end of the name of its provider library.
  /// These three name the shared libraries that it needs, on any system. See Needs.
  std::string_view driver;
  std::string_view on_use;
  std::string_view optional;
  std::string_view remedy;  ///< The hint when its toolkit is missing or it fails to start.

  /// The rewrites, beyond those of `recipe`, that it runs well and that `tune` therefore offers it.
  std::string_view rewrites;
  /// The rewrites, in order, that make its fastest graph. `tune` tries that first, and `export
  /// --for` writes it. One that ends in `?` pays only for some inputs, so `tune` also omits it.
  std::string_view recipe;
  bool fixed_shapes = false;    ///< It is fast only if every dimension has one size.
  bool symmetric_int8 = false;  ///< It needs symmetric quantisation, with zero points of 0.

  bool concurrent = true;      ///< Several calls may run on one session at once.
  bool memory_pattern = true;  ///< It works with ONNX Runtime's memory patterns.
  bool compiles = false;       ///< It compiles its nodes at load time, which can take minutes.
  bool ep_context = false;     ///< The compiled result is cached as an EPContext model.
  bool reads_external_weights = true;
  bool on_cpu = false;           ///< It computes on the CPU, unless an option picks another device.
  bool numbered_graphs = false;  ///< It can keep a captured graph for each shape.
  /// ONNX Runtime's name for its device memory. Graph capture keeps inputs and outputs there.
  std::string_view device_memory;
  /// An environment variable that must be 0 for it to keep float32's precision.
  std::string_view precision_variable;
  /// For this device, the provider silently falls back to its own CPU code unless the session
  /// disables CPU fallback.
  std::string_view swapped_device;

  std::span<const OptionSpec> options;
};

}  // namespace ortune
