// Prints what is said on standard input, each time the speaker pauses:
//   arecord -q -f S16_LE -r 16000 |
//     example-dictation hf:csukuangfj/sherpa-onnx-nemo-parakeet-tdt-0.6b-v3
// Only Whisper needs to be told a language.

#include <ortune/audio_reader.h>
#include <ortune/transcriber.h>

#include <chrono>
#include <iomanip>
#include <iostream>

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) {
    std::cerr << "usage: example-dictation MODEL [LANGUAGE] < AUDIO\n";
    return 2;
  }
  const ortune::Context context;
  const ortune::Transcriber transcriber(
      context, ortune::Model::open(context, argv[1]),
      {.language = argc == 3 ? argv[2] : "", .pause = std::chrono::milliseconds(700), .clips = 1},
      {.accuracy = ortune::Accuracy::close});  // An INT8 plan, if `ortune tune` has made one.

  // WAV, or raw 16-bit samples at 16 kHz. Any function that fills a span of floats would do.
  const ortune::AudioReader microphone(context, "-");
  std::cout << std::fixed << std::setprecision(1);
  transcriber.stream(microphone, [](const ortune::Segment& segment) {
    std::cout << '[' << segment.start << " s]" << segment.text << '\n' << std::flush;
  });
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
