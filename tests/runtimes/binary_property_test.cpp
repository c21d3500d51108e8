#include <rapidcheck.h>

#include "runtimes/binary/binary.h"
#include "support/binaries.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

std::size_t below(std::size_t end) {
  return *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, end));
}

TEST(Binary, ADamagedLibraryIsReadOrRefusedButNeverCrashes) {
  const Tables tables{"own", {"first", "second"}, {"Entry", "Other"}, "$ORIGIN"};
  for (const std::string& whole :
       {elf(tables), mach_o(tables), universal({mach_o(tables), mach_o(tables)}), pe(tables)}) {
    EXPECT_TRUE(rc::check([&] {
      std::string file = whole;
      // Each edit adds to the last, so that one case reads many files.
      for (int edits = 0; edits < 30; ++edits) {
        const auto value = *rc::gen::element<std::uint64_t>(0, 1, below(256), ~std::uint64_t{0});
        put(file, below(file.size()), value, 1U << below(4));
        for (const std::string& each : {file, file.substr(0, below(file.size()))}) {
          const auto binary = parse_binary(each);
          if (binary) RC_ASSERT(!binary->platforms.empty());
        }
      }
    }));
  }
}

}  // namespace
}  // namespace ortune::test
