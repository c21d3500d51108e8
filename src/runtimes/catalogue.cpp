#include "runtimes/catalogue.h"

#include <array>

namespace ortune {
namespace {

constexpr auto kEntries = std::to_array<CatalogueEntry>({
    {.flavour = "cpu",
     .version = "1.32.0",
     .platform = "linux-x64",
     .package = "onnxruntime",
     .python = "3.12",
     .platform_tag = "manylinux_2_28_x86_64",
     .size = 27780211,
     .sha256 = "99e1074c4b2197accd5073052a465361be17b89c093b8ffb6e6bd8f986c52df8",
     .library = "libonnxruntime.so.1.32.0"},
    {.flavour = "cpu",
     .version = "1.32.0",
     .platform = "linux-arm64",
     .package = "onnxruntime",
     .python = "3.12",
     .platform_tag = "manylinux_2_28_aarch64",
     .size = 23196724,
     .sha256 = "e36c187006e7a7c8b8d6d57f1a209dd63f52430dca6c282b177718ad6b841054",
     .library = "libonnxruntime.so.1.32.0"},
    {.flavour = "cpu",
     .version = "1.32.0",
     .platform = "macos-arm64",
     .package = "onnxruntime",
     .python = "3.12",
     .platform_tag = "macosx_14_0_arm64",
     .size = 22519308,
     .sha256 = "d52510bbbcc880c13b826f7d75cdf33ac5cf0bb864d960000fc29ce73f0cb83e",
     .library = "libonnxruntime.1.32.0.dylib"},
});

}  // namespace

std::span<const CatalogueEntry> catalogue() { return kEntries; }

}  // namespace ortune
