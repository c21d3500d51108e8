// The convolutions that come down to GEMMs, and how their work is divided between threads.

#include <algorithm>

#include "kernels/map_call.h"
#include "kernels/operators.h"
#include "kernels/quantised.h"
#include "kernels/quantised_pictures.h"

namespace ortune::kernels {
namespace {

/// A thread's share of a GEMM.
struct Block {
  std::size_t row = 0;
  std::size_t rows = 0;
  std::size_t column = 0;  ///< The first of a panel.
  std::size_t columns = 0;
};

struct Blocking {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t depth = 0;
  std::size_t tile_rows = 0;
  std::size_t most_rows = 0;
  /// With fewer for each thread, reading the weights takes the time, so they split the columns.
  std::size_t least_rows = 0;
};

void in_blocks(const Call& call, const Blocking& work,
               const std::function<void(const Block&)>& each) {
  constexpr std::size_t kWorthAThread = 150'000;  // Products.
  if (work.rows == 0) return;
  const std::size_t panel = call.kernels.panel;
  const std::size_t panels = round_up(work.columns, panel) / panel;
  const std::size_t threads = std::clamp<std::size_t>(
      work.rows * work.columns * work.depth / kWorthAThread, 1, call.threads);
  const std::size_t by_rows = std::clamp<std::size_t>(work.rows / work.least_rows, 1, threads);
  const std::size_t by_columns = std::min(panels, threads / by_rows);
  const std::size_t blocks = std::min(
      work.rows, round_up(work.rows, work.most_rows * (threads / by_columns)) / work.most_rows);
  const std::size_t step = work.rows >= 2 * blocks * work.tile_rows ? work.tile_rows : 1;
  const auto row_of = [&](std::size_t block) {
    return block == blocks ? work.rows : ((work.rows * block / blocks) + (step / 2)) / step * step;
  };
  const auto column_of = [&](std::size_t part) {
    return std::min(work.columns, panels * part / by_columns * panel);
  };
  call.parallel(blocks * by_columns, [&](std::size_t task) {
    const std::size_t block = task / by_columns;
    const std::size_t part = task % by_columns;
    each({row_of(block), row_of(block + 1) - row_of(block), column_of(part),
          column_of(part + 1) - column_of(part)});
  });
}

/// A block's windows and results stay in the second-level cache.
Blocking gemm_blocking(const Product& work, std::size_t tile_rows) {
  constexpr std::size_t kCachedCells = 64 * std::size_t{1024};
  const std::size_t most =
      std::clamp<std::size_t>(kCachedCells / (work.layout.steps + work.outputs), 64, 288);
  return {work.rows, work.outputs, work.layout.steps, tile_rows, most, 48};
}

/// It still needs its input.
Product block_of(const Product& work, const Block& block) {
  Product part = work;
  part.rows = block.rows;
  part.outputs = block.columns;
  part.weights = static_cast<const float*>(work.weights) + work.layout.cell(0, block.column);
  part.bias += block.column;
  if (part.weight_sums != nullptr) part.weight_sums += block.column;
  if (part.column_scales != nullptr) part.column_scales += block.column;
  part.epilogue = work.epilogue.from(block.row, block.column);
  part.out += (block.row * work.out_stride) + block.column;
  return part;
}

/// Whether the GEMM's rows are the input's own pixels.
bool is_in_place(const Maps<float>& input) {
  const auto is_plain = [](const Sweep& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.count == axis.size;
  };
  return input.part_count == 1 && input.parts[0].shift == 0 && is_plain(input.y) &&
         is_plain(input.x);
}

/// The windows of a block. `room` is for copies of them.
Rows windows_of(const Call& call, const Maps<float>& input, const Block& block, float* room) {
  const MapPart<float>& part = input.parts[0];
  if (is_in_place(input)) return {part.data + (block.row * part.stride), part.stride};
  const std::size_t depth = input.y.kernel * input.x.kernel * input.channels;
  call.kernels.gather_floats({input, block.row, block.rows, 0, room, depth});
  return {room, depth};
}

}  // namespace

void run_direct_conv(const Call& call) {
  const MapCall maps(call, call.attributes.window);
  const std::size_t outputs = maps.outputs();
  const auto groups = static_cast<std::size_t>(std::max<std::int64_t>(1, call.attributes.group));
  Call::require(outputs % groups == 0 && maps.input.channels % groups == 0,
                "the groups do not divide the channels");
  if (groups > 1) std::ignore = maps.only_part();
  const std::size_t channels = maps.input.channels / groups;
  const PanelLayout layout{call.panel(), call.attributes.window.taps() * channels};
  const std::size_t stored = layout.stored(outputs / groups);
  const Product work{.rows = maps.places(),
                     .outputs = outputs / groups,
                     .layout = layout,
                     .weights = call.vector<float>("weights", groups * stored * layout.steps),
                     .bias = call.vector<float>("bias", groups * stored),
                     .epilogue = maps.epilogue(outputs),
                     .out = maps.output(outputs),
                     .out_stride = outputs};
  in_blocks(call, gemm_blocking(work, call.kernels.float32_rows), [&](const Block& block) {
    Product part = block_of(work, block);
    const std::size_t sums = block.rows * layout.width;
    part.scratch = scratch_floats(sums + (block.rows * layout.steps));
    Maps<float> input = maps.input;
    MapPart<float> own = input.parts[0];
    own.channels = channels;
    if (groups > 1) input = {&own, 1, channels, input.y, input.x};
    for (std::size_t group = 0; group < groups; ++group) {
      if (group > 0) {
        own.data += channels;
        part.weights = static_cast<const float*>(part.weights) + (stored * layout.steps);
        part.bias += stored;
        part.epilogue = part.epilogue.from(0, work.outputs);
        part.out += work.outputs;
      }
      const Rows rows = windows_of(call, input, block, part.scratch + sums);
      part.input = rows.data;
      part.input_stride = rows.stride;
      call.kernels.multiply_float32(part);
    }
  });
}

void run_direct_conv8(const Call& call) {
  const Window& window = call.attributes.window;
  const MapCall maps(call, window);
  const Maps<float>& input = maps.input;
  const std::size_t outputs = maps.outputs();
  const Quantisation how = quantisation_of(call, input.channels);
  const std::size_t depth = round_up(window.taps() * input.channels, kDepthStep);
  Call::require(how.top != 0 && depth <= kMostDepth, "the layer's sizes are out of range");
  const PanelLayout layout{call.panel(), depth / 4};
  const std::size_t stored = layout.stored(outputs);
  const Product work{.rows = maps.places(),
                     .outputs = outputs,
                     .layout = layout,
                     .input_stride = layout.steps,
                     .weights = call.vector<std::int8_t>("weights", stored * depth),
                     .bias = call.vector<float>("bias", stored),
                     .epilogue = maps.epilogue(outputs),
                     .out = maps.output(outputs),
                     .out_stride = outputs,
                     .column_scales = call.vector<float>("weight_scales", stored),
                     .zero_point = how.zero_point,
                     .terms = static_cast<int>(call.attributes.terms),
                     .weight_sums = call.vector<std::int32_t>("weight_sums", stored)};
  std::optional<QuantisedPictures> pictures;
  if (window.taps() > 1 && work.rows > 0) pictures.emplace(call, maps, how);
  in_blocks(call, gemm_blocking(work, call.kernels.int8_rows), [&](const Block& block) {
    Product part = block_of(work, block);
    const std::size_t copied = pictures ? 0 : (block.rows + 1) * input.channels;
    part.scratch = scratch_floats((block.rows * (layout.width + layout.steps + 1)) + copied);
    float* const cells = part.scratch + (block.rows * layout.width);
    float* const token = cells + (block.rows * layout.steps);
    float* const scales = token + copied;
    auto* const bytes = reinterpret_cast<std::uint8_t*>(cells);
    if (pictures) {
      const auto zero = static_cast<std::uint8_t>(how.zero_point);
      call.kernels.gather_bytes({pictures->bytes(), block.row, block.rows, zero, bytes, depth});
      const std::size_t places = input.y.count * input.x.count;
      for (std::size_t row = 0; row < block.rows; ++row) {
        scales[row] = pictures->scale((block.row + row) / places);
      }
    } else {
      const Rows rows = windows_of(call, input, block, token + input.channels);
      for (std::size_t row = 0; row < block.rows; ++row) {
        scales[row] = call.kernels.quantise(rows.data + (row * rows.stride), input.channels, how,
                                            bytes + (row * depth), token);
      }
    }
    part.input = cells;
    part.row_scales = scales;
    call.kernels.multiply_int8(part);
  });
}

void run_winograd_conv(const Call& call) {
  const Window& window = call.attributes.window;
  const MapCall maps(call, window);
  const std::size_t channels = maps.input.channels;
  const auto is_wide = [](const auto& part) { return part.channels >= winograd::kLeastChannels; };
  Call::require(
      winograd::suits(window) &&
          std::ranges::all_of(std::span(maps.input.parts, maps.input.part_count), is_wide),
      "the layer does not suit Winograd's algorithm");
  const std::size_t outputs = maps.outputs();
  const std::size_t stored = round_up(outputs, call.panel());
  const auto tiled = [&](std::size_t side, const char* weights) {
    Tiles tiles{.input = maps.input, .side = side, .panel = call.kernels.panel, .outputs = outputs};
    tiles.count = maps.pictures * tiles.down() * tiles.across();
    tiles.weights =
        call.vector<float>(weights, winograd::positions(side) * channels * stored, true);
    return tiles;
  };
  // Reading a weight from memory takes as long as multiplying it by this many tiles.
  const std::size_t reading = call.kernels.panel > 16 ? 20 : 10;
  const auto cost = [&](const Tiles& tiles) {
    return tiles.weights == nullptr
               ? SIZE_MAX
               : winograd::positions(tiles.side) * std::max(tiles.count, reading);
  };
  Tiles work = std::ranges::min({tiled(4, "weights4"), tiled(2, "weights2")}, {}, cost);
  Call::require(work.weights != nullptr, "the layer has no weights");
  work.bias = call.vector<float>("bias", stored);
  work.epilogue = maps.epilogue(outputs);
  work.out = maps.output(outputs);
  work.out_stride = outputs;
  const std::size_t depth = winograd::positions(work.side) * channels;
  in_blocks(call, {work.count, outputs, depth, call.kernels.float32_rows, 48, 24},
            [&](const Block& block) {
              Tiles part = work;
              part.first = block.row;
              part.count = block.rows;
              part.outputs = block.columns;
              part.weights += block.column * depth;
              part.bias += block.column;
              part.epilogue = work.epilogue.from(0, block.column);
              part.out += block.column;
              part.scratch = scratch_floats(part.scratch_size());
              call.kernels.convolve_tiles(part);
            });
}

void run_transposed_conv(const Call& call) {
  const Window& window = call.attributes.window;
  Call::require(window.y.is_valid() && window.x.is_valid() && window.taps() <= WindowAxis::kLimit,
                "the window is out of range");
  const MapCall maps(call, {});
  const Rows input = maps.only_part();
  const std::size_t width = maps.input.x.size;
  const auto down = static_cast<std::size_t>(window.y.kernel);
  const std::size_t run = window.x.kernel * maps.outputs();
  const PanelLayout layout{call.panel(), maps.input.channels};
  const std::size_t stored = layout.stored(run);
  const auto* weights = call.vector<float>("weights", down * stored * layout.steps);
  const auto* bias = call.vector<float>("bias", down * stored);
  const Epilogue end = call.activation();
  float* const out = maps.output(maps.input.y.size * down, width * window.x.kernel, maps.outputs());
  const std::size_t rows = maps.pictures * maps.input.y.size * down;
  const auto spread = [&](std::size_t row, std::size_t first, std::size_t count) {
    call.kernels.multiply_float32(
        {.rows = count,
         .outputs = run,
         .layout = layout,
         .input = input.data + (((row / down * width) + first) * input.stride),
         .input_stride = input.stride,
         .weights = weights + (row % down * stored * layout.steps),
         .bias = bias + (row % down * stored),
         .epilogue = end,
         .out = out + (((row * width) + first) * run),
         .out_stride = run,
         .scratch = scratch_floats(count * layout.width)});
  };
  maps.in_strips(rows, width, run * layout.steps / 8, spread);
}

}  // namespace ortune::kernels
