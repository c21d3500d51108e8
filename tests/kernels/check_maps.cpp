// The part of check.cpp for the kernels that work on feature maps.

#include <list>
#include <numeric>
#include <tuple>

#include "draw.h"

namespace ortune::kernels {
namespace {

class MapCase : public Draw {
 public:
  using Draw::Draw;

  void run() {
    gather<float>(&KernelSet::gather_floats);
    gather<std::uint8_t>(&KernelSet::gather_bytes);
    slide();
    combine();
    add_up();
    quantise();
    if (one_in(4)) convolve_tiles();
  }

 private:
  template <class T>
  struct Pictures {
    [[nodiscard]] Maps<T> maps() const { return {parts.data(), parts.size(), channels, y, x}; }
    [[nodiscard]] std::size_t places() const { return count * y.count * x.count; }

    std::size_t count = 0;
    std::size_t channels = 0;
    Sweep y;
    Sweep x;
    std::vector<MapPart<T>> parts;
    std::list<std::vector<T>> memory;
  };

  WindowAxis any_axis() {
    const auto few = [&](int most) { return one_in(2) ? 1 : between(1, most); };
    return {between(1, 7), few(3),        few(3),
            between(0, 4), between(0, 4), one_in(8) ? between(1, 2) : 0};
  }

  /// With `joined`, there may be several parts, and enlarged ones.
  template <class T>
  Pictures<T> any_pictures(const Window& window, bool joined, std::size_t least_channels,
                           int widest) {
    const int shift = joined && one_in(3) ? between(1, 2) : 0;
    const auto sweep = [&](const WindowAxis& axis, int most) {
      for (std::int64_t length = between(1, std::max(1, most >> shift));; ++length) {
        if (const auto found = axis.over(length << shift)) return *found;
      }
    };
    Pictures<T> all{.count = size(3), .y = sweep(window.y, 9), .x = sweep(window.x, widest)};
    for (int left = joined ? between(1, 3) : 1; left > 0; --left) {
      MapPart<T> part{.channels = least_channels - 1 + size(joined ? 20 : 80),
                      .shift = static_cast<std::size_t>(between(0, shift))};
      part.stride = part.channels + (one_in(2) ? 0 : between(1, 9));
      const std::size_t pixels =
          all.count * (all.y.size >> part.shift) * (all.x.size >> part.shift);
      std::vector<T>& own = all.memory.emplace_back(((pixels - 1) * part.stride) + part.channels);
      for (T& each : own) each = static_cast<T>(between(0, 255));
      if constexpr (std::is_same_v<T, float>) {
        for (float& each : own) each = (each - 120) / 64;
      }
      part.data = own.data();
      all.channels += part.channels;
      all.parts.push_back(part);
    }
    return all;
  }

  /// Some of so many things, as the first and their number.
  std::pair<std::size_t, std::size_t> some_of(std::size_t count, int most) {
    const std::size_t first = size(static_cast<int>(count)) - 1;
    return {first, std::min(count - first, size(most))};
  }

  template <class T>
  void gather(void (*KernelSet::*kernel)(const Patches<T>&)) {
    const Window window{any_axis(), any_axis()};
    const Pictures<T> input = any_pictures<T>(window, one_in(2), 1, 20);
    const auto [first, count] = some_of(input.places(), 30);
    const std::size_t stride = (window.taps() * input.channels) + between(0, 7);
    const auto run = [&, first = first, count = count](const KernelSet& set) {
      std::vector<T> out(count * stride, 9);
      (set.*kernel)({input.maps(), first, count, 3, out.data(), stride});
      return out;
    };
    expect(run(ORTUNE_KERNELS) == run(kReference), "the windows");
  }

  void slide() {
    const Window window{any_axis(), any_axis()};
    Pictures<float> input = any_pictures<float>(window, false, 1, 30);
    Values& pixels = input.memory.front();
    if (one_in(4)) pixels[size(static_cast<int>(pixels.size())) - 1] = NAN;
    const Values weights = values(window.taps() * input.channels, 0.3F);
    const Values bias = values(input.channels);
    Slide work{input.maps(), static_cast<Slide::Kind>(one_in(2) ? 0 : between(1, 3)),
               weights.data(), bias.data(), some_of(input.count * input.y.count, 1).first};
    const auto run = [&](const KernelSet& set) {
      Values out(input.x.count * input.channels);
      work.out = out.data();
      set.slide(work);
      std::ranges::replace(out, -INFINITY, -9.0F);  // The window saw only padding.
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), 1e-5F, "a sliding window");
  }

  Pixels any_pixels(Values& memory, int most) {
    Pixels pixels{.count = size(most), .channels = size(70)};
    pixels.rows.stride = pixels.channels + between(0, 2);
    memory = values(((pixels.count - 1) * pixels.rows.stride) + pixels.channels, 3);
    if (one_in(8)) memory[0] = NAN;
    pixels.rows.data = memory.data();
    return pixels;
  }

  void combine() {
    Values input;
    Values residual;
    Combination work{any_pixels(input, 15)};
    const Values gain = values(work.input.channels);
    const Values shift = values(work.input.channels);
    work.gain = or_none(gain);
    work.shift = or_none(shift);
    work.epilogue = any_epilogue(work.input.count, work.input.channels, residual);
    work.out_stride = work.input.rows.stride;
    const bool in_place = one_in(2);
    const auto run = [&](const KernelSet& set) {
      Values out = input;
      work.input.rows.data = in_place ? out.data() : input.data();
      work.out = out.data();
      set.combine(work);
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), 5e-6F, "a combination");
  }

  void add_up() {
    Values memory;
    const Pixels input = any_pixels(memory, 100);
    const auto run = [&](const KernelSet& set) {
      Values out(input.channels, NAN);
      set.add_up(input, out.data());
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), 3e-5F, "the sums of channels");
  }

  void quantise() {
    Values memory;
    const Pixels input = any_pixels(memory, 20);
    const Values smoothing = values(input.channels);
    Quantisation how{.smoothing = or_none(smoothing), .top = between(2, 255)};
    how.zero_point = between(1, how.top - 1);
    const float scale = kReference.scale_of(input, how);
    expect_near({ORTUNE_KERNELS.scale_of(input, how) / scale}, {scale * 0 + 1}, 1e-6F,
                "a picture's scale");
    std::vector<std::uint8_t> wanted(input.count * input.channels);
    std::vector<std::uint8_t> actual(wanted.size());
    kReference.quantise_pixels(input, how, scale, wanted.data());
    ORTUNE_KERNELS.quantise_pixels(input, how, scale, actual.data());
    int off = 0;
    for (std::size_t i = 0; i < wanted.size(); ++i) off += std::abs(actual[i] - wanted[i]);
    expect(std::isnan(scale) || off <= 2, "a picture's bytes");
  }

  /// Of random 3 x 3 filters.
  Values transformed_filters(const Tiles& work) {
    const std::size_t points = work.side + 2;
    const std::size_t channels = work.input.channels;
    const PanelLayout layout{work.panel, points * points * channels};
    Values weights(layout.stored(work.outputs) * layout.steps);
    Values factors;
    for (std::size_t i = 0; i < points * points * 9; ++i) {
      factors.push_back(
          static_cast<float>(winograd::filter_factor(work.side, i / 9 / points, i % 9 / 3) *
                             winograd::filter_factor(work.side, i / 9 % points, i % 3)));
    }
    const Values taps =
        values(work.outputs * channels * 9, 0.3F / std::sqrt(static_cast<float>(channels)));
    for (std::size_t i = 0; i < work.outputs * channels; ++i) {
      for (std::size_t at = 0; at < points * points; ++at) {
        weights[layout.cell((at * channels) + (i % channels), i / channels)] =
            std::inner_product(&factors[9 * at], &factors[9 * at] + 9, &taps[9 * i], 0.0F);
      }
    }
    return weights;
  }

  /// Now and then it is deep enough for several blocks of the GEMM.
  void convolve_tiles() {
    const auto axis = [&] { return WindowAxis{3, 1, 1, between(0, 2), between(0, 2)}; };
    const bool deep = one_in(25);
    const Pictures<float> input =
        any_pictures<float>({axis(), axis()}, !deep, deep ? 400 : winograd::kLeastChannels, 14);
    Tiles work{.input = input.maps(),
               .side = one_in(2) ? 2U : 4U,
               .panel = ORTUNE_KERNELS.panel,
               .outputs = size(deep ? 10 : 80)};
    std::tie(work.first, work.count) = some_of(input.count * work.down() * work.across(), 14);
    const Values weights = transformed_filters(work);
    const Values bias = values(round_up(work.outputs, work.panel));
    Values residual;
    Values scratch(work.scratch_size(), NAN);
    work.weights = weights.data();
    work.bias = bias.data();
    work.epilogue = any_epilogue(input.places(), work.outputs, residual);
    work.out_stride = work.outputs + between(0, 2);
    work.scratch = scratch.data();
    const auto run = [&](const KernelSet& set) {
      Values out(((input.places() - 1) * work.out_stride) + work.outputs);
      work.out = out.data();
      set.convolve_tiles(work);
      return out;
    };
    expect_near(run(ORTUNE_KERNELS), run(kReference), 5e-5F, "Winograd's tiles");
  }
};

}  // namespace

bool maps_pass(unsigned seed) {
  MapCase work(seed);
  work.run();
  return work.passed();
}

}  // namespace ortune::kernels
