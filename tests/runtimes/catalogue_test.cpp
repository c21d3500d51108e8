#include "runtimes/catalogue.h"

#include <tuple>

#include "base/version_number.h"
#include "runtimes/flavours.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

TEST(Catalogue, RowsAreInOrderAndUnique) {
  const auto key = [](const CatalogueEntry& entry) {
    return std::tuple(entry.flavour, version_numbers(entry.version), entry.platform);
  };
  const auto rows = catalogue();
  for (std::size_t i = 1; i < rows.size(); ++i) {
    EXPECT_LT(key(rows[i - 1]), key(rows[i])) << rows[i].file;
  }
}

TEST(Catalogue, EveryRowCanBePinnedAndIsKnownByItsFileName) {
  for (const CatalogueEntry& entry : catalogue()) {
    SCOPED_TRACE(entry.file);
    EXPECT_EQ(problem_with(entry.build()), "");
    EXPECT_GT(entry.size, 0U);
    EXPECT_EQ(entry.targets.empty(), !entry.flavour.starts_with("cuda"));
    if (!entry.installable()) continue;
    EXPECT_EQ(build_named(entry.file).value_or(RuntimeBuild()).id(), entry.build().id());
    EXPECT_EQ(find_entry(entry.build()), &entry);
    EXPECT_EQ(entry.least_system().empty(), entry.platform.starts_with("windows"));
  }
}

TEST(Catalogue, EveryFlavourHasABuild) {
  for (const Flavour& flavour : flavours()) {
    const RuntimeSpec spec{std::string(flavour.name)};
    EXPECT_TRUE(find_entry(spec, "linux-x64") || find_entry(spec, "windows-x64")) << flavour.name;
  }
}

TEST(Catalogue, TheUsualVersionsAreThereForTheUsualPlatforms) {
  for (const char* platform : {"linux-x64", "linux-arm64", "macos-arm64", "windows-x64"}) {
    for (const char* version : {"1.20", "1.22.0", "1.23.2", "1.24", "1.32.0"}) {
      EXPECT_NE(find_entry({"cpu", version}, platform), nullptr) << version << " " << platform;
    }
  }
}

TEST(Catalogue, APartialVersionMatchesWholeNumbers) {
  EXPECT_EQ(find_entry(RuntimeSpec::parse("1.23"), "linux-x64")->version, "1.23.2");
  EXPECT_EQ(find_entry(RuntimeSpec::parse("cpu@1.2"), "linux-x64"), nullptr);
}

TEST(Catalogue, ReleaseArchivesFollowTheRenamingOfGpuBuilds) {
  EXPECT_EQ(release_asset({"cuda12", "1.26.0", "linux-x64"}),
            "onnxruntime-linux-x64-gpu-1.26.0.tgz");
  EXPECT_EQ(release_asset({"cuda12", "1.27.0", "windows-x64"}),
            "onnxruntime-win-x64-gpu_cuda12-1.27.0.zip");
  EXPECT_EQ(release_asset({"cuda13", "1.23.2", "linux-x64"}), "");
  EXPECT_EQ(release_asset({"cpu", "1.22.0", "macos-arm64"}), "onnxruntime-osx-arm64-1.22.0.tgz");
}

TEST(RuntimeSpec, ANameIsNeverAPath) {
  for (const char* text : {"../cpu", "cpu@../1", "cpu@", "@1.24", "cpu@1.24/x", ".hidden"}) {
    expect_error(ErrorCode::invalid_argument, "does not name a runtime",
                 [&] { RuntimeSpec::parse(text); });
  }
}

}  // namespace
}  // namespace ortune::test
