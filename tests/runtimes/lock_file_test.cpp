#include "runtimes/lock_file.h"

#include "base/files.h"
#include "support/fixtures.h"

namespace ortune::test {
namespace {

class LockFile : public testing::Test {
 protected:
  /// Projects have committed files like this one, so it must never be edited to suit the code.
  static std::string sample() {
    return read_file(fs::path(ORTUNE_TESTS_DIR) / "runtimes/lock-format-1.toml");
  }

  static std::string sample_with(const std::string& from, const std::string& to) {
    std::string text = sample();
    return text.replace(text.find(from), from.size(), to);
  }

  Context holding(const std::string& text) {
    return Context(
        {.home = scratch_.path() / "store", .lock_file = scratch_.write("ortune.lock", text)});
  }

  void expect_refused_and_kept(const std::string& text, const std::string& part) {
    const Context context = holding(text);
    expect_error(ErrorCode::invalid_lock, part, [&] { read_pins(context); });
    expect_error(ErrorCode::invalid_lock, part, [&] { add_pins(context, {}); });
    expect_error(ErrorCode::invalid_lock, part, [&] { remove_pin(context, {}); });
    EXPECT_EQ(read_file(context.options().lock_file), text);
  }

 private:
  Scratch scratch_;
};

TEST_F(LockFile, Format1AlwaysOpens) {
  const Context context = holding(sample());
  const Pins pins = read_pins(context);
  ASSERT_EQ(pins.size(), 4U);
  EXPECT_EQ(pins[0].id(), "cpu@1.22.0");
  EXPECT_EQ(pins[1].origin, context.options().lock_file.parent_path() / "vendor/maxwell.tgz");
  EXPECT_THAT(pins[1].compute_capabilities, ElementsAre("5.0", "5.2"));
  EXPECT_EQ(pins[2].source, RuntimeSource::release);
  EXPECT_EQ(pins[3].sha256, std::string(64, '3'));
  EXPECT_EQ(read_pins(context, "linux-x64").size(), 2U);
}

TEST_F(LockFile, PinningTheSameAgainChangesNoByte) {
  const Context context = holding(sample());
  EXPECT_EQ(read_file(add_pins(context, {read_pins(context)[1]})), sample());
}

TEST_F(LockFile, ANewPinReplacesOnlyThatOfItsPlatformAndFlavour) {
  const Context context = holding(sample());
  RuntimeBuild newer = read_pins(context)[0];
  newer.version = "1.24.1";
  EXPECT_EQ(read_file(add_pins(context, {newer})), sample_with("\"1.22.0\"", "\"1.24.1\""));
}

TEST_F(LockFile, ANewerFormatIsNeverOverwritten) {
  expect_refused_and_kept(sample_with("ortune_lock = 1", "ortune_lock = 2"), "newer release");
}

TEST_F(LockFile, ACorruptOneIsNeverOverwritten) {
  expect_refused_and_kept("", "ortune_lock = 1");
  expect_refused_and_kept(sample_with("[[runtime]]", "<<<<<<< HEAD"), "ortune.lock:4");
  expect_refused_and_kept(sample_with("flavour", "flavor"), "did you mean `flavour`");
  expect_refused_and_kept(sample_with("\"cpu\"", "\"cpu.\""), "no official flavour `cpu.`");
  expect_refused_and_kept(sample_with("1111", ""), "64 hexadecimal digits");
  expect_refused_and_kept(sample_with("\"maxwell\"", "\"cpu\""), "pinned twice");
}

TEST_F(LockFile, ItsNamesCannotLeaveTheStore) {
  expect_refused_and_kept(sample_with("\"maxwell\"", "\"../up\""), "not a flavour");
  expect_refused_and_kept(sample_with("\"1.22.0\"", "\"1/../..\""), "not a version");
  expect_refused_and_kept(sample_with("onnxruntime-osx", "../osx"), "not an origin");
}

}  // namespace
}  // namespace ortune::test
