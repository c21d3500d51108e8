#include "runtimes/binary/binary.h"

#include "support/binaries.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

Tables tables(bool arm) {
  return {
      .soname = "own", .needed = {"first", "second"}, .exports = {"Entry", "Other"}, .arm = arm};
}

void expect_read(const std::string& content, const char* format, const char* platform) {
  const Binary binary = parse_binary(content).value_or(Binary());
  EXPECT_EQ(binary.format, format);
  EXPECT_THAT(binary.platforms, ElementsAre(platform));
  EXPECT_THAT(binary.needed, ElementsAre("first", "second"));
  EXPECT_THAT(binary.exports, ElementsAre("Entry", "Other"));
}

TEST(Binary, EachFormatTellsItsPlatformNeedsAndExports) {
  expect_read(elf(tables(false)), "ELF", "linux-x64");
  expect_read(elf(tables(true)), "ELF", "linux-arm64");
  expect_read(mach_o(tables(false)), "Mach-O", "macos-x64");
  expect_read(mach_o(tables(true)), "Mach-O", "macos-arm64");
  expect_read(pe(tables(false)), "PE", "windows-x64");
  expect_read(pe(tables(true)), "PE", "windows-arm64");
}

TEST(Binary, AUniversalLibraryExportsOnlyWhatEverySliceDoes) {
  const std::string both =
      universal({mach_o(tables(true)), mach_o({.exports = {"Entry"}, .arm = false})});
  const Binary binary = parse_binary(both).value_or(Binary());
  EXPECT_THAT(binary.platforms, ElementsAre("macos-arm64", "macos-x64"));
  EXPECT_THAT(binary.exports, ElementsAre("Entry"));
}

TEST(Binary, NoPrefixOfALibraryPassesForOne) {
  const Tables all = tables(false);
  for (const std::string& file : {elf(all), mach_o(all), universal({mach_o(all)}), pe(all)}) {
    for (std::size_t size = 0; size < file.size(); ++size) {
      EXPECT_FALSE(parse_binary(file.substr(0, size))) << size << " of " << file.size();
    }
  }
}

TEST(Binary, TheCudaMajorComesFromWhatItIsLinkedWith) {
  EXPECT_EQ(cuda_major_of({.needed = {"libcurand.so.10", "libcudart.so.13"}}), 13);
  EXPECT_EQ(cuda_major_of({.needed = {"cublasLt64_12.dll", "cublas64_12.dll"}}), 12);
  EXPECT_EQ(cuda_major_of({.needed = {"libcudnn.so.9"}}), 0);
}

TEST(Binary, AStemIsTheSameOnEverySystem) {
  for (const char* name : {"libcudnn.so.9", "cudnn64_9.dll", "@rpath/libcudnn.9.dylib"}) {
    EXPECT_EQ(library_stem(name), "cudnn");
  }
  EXPECT_FALSE(is_library_name("libcudnn.so.9.sha256"));
}

}  // namespace
}  // namespace ortune::test
