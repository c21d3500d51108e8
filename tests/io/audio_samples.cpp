// Writes what AudioReader reads as float32, for test_audio_files.py:
//   ortune-audio-samples FILE [RATE CHANNELS FORMAT]

#include <iostream>
#include <string>

#include "ortune/audio_reader.h"

int main(int argc, char** argv) try {
  ortune::RawAudio raw;
  if (argc == 5) {
    raw = {std::stoi(argv[2]), std::stoi(argv[3]),
           static_cast<ortune::SampleFormat>(std::stoi(argv[4]))};
  }
  const std::vector<float> samples = ortune::AudioReader({}, argv[1], raw).read_all();
  const auto bytes = std::as_bytes(std::span(samples));
  std::cout.write(reinterpret_cast<const char*>(bytes.data()), std::ssize(bytes));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
