// Prints the words in a WAV file, with whisper-tiny.

#include <iostream>
#include <string>
#include <vector>

#include "examples/transcribe/audio.h"
#include "examples/transcribe/log_mel.h"
#include "examples/transcribe/whisper.h"

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::cerr << "usage: transcribe FILE.wav\n";
    return 2;
  }
  constexpr int kRate = 16000;
  // Whisper hears 30 seconds at a time, which silence fills up.
  constexpr size_t kWindow = size_t{30} * kRate;
  std::vector<float> samples = transcribe::ReadAudio(argv[1], kRate).value();
  samples.resize((samples.size() + kWindow - 1) / kWindow * kWindow);

  auto log_mel = ingot::models::LogMel::Load().value();
  ingot::Generator whisper = ingot::models::Whisper::Load().value();
  ingot::GenerateOptions options;
  // The decoder's first four tokens name the language and the task.
  options.max_new_tokens = whisper.context() - 4;
  const auto print = [](const std::string& piece) {
    std::cout << piece << std::flush;
  };
  for (size_t start = 0; start < samples.size(); start += kWindow) {
    const auto features = log_mel.forward({&samples[start], {1, kWindow}});
    whisper.Generate(features->untyped().view(), options, print).value();
    print("\n");
  }
} catch (const ingot::Error& error) {
  std::cerr << "transcribe: " << error.what() << "\n";
  return 1;
}
