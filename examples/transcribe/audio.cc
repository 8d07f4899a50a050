#include "examples/transcribe/audio.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "examples/transcribe/resample.h"
#include "examples/transcribe/wav.h"

namespace transcribe {
namespace {

using ingot::Result;
using ingot::Status;
using ingot::StatusCode;

// It asks for no size, so that a pipe works too.
Result<std::string> ReadFile(const std::string& path) {
  std::FILE* file = std::fopen(path.c_str(), "rb");
  if (!file) return Status(StatusCode::kIo, std::strerror(errno));
  std::string bytes;
  char block[1 << 14];
  while (!std::feof(file) && !std::ferror(file)) {
    bytes.append(block, std::fread(block, 1, sizeof(block), file));
  }
  const int error = std::ferror(file) ? errno : 0;
  std::fclose(file);
  if (error) return Status(StatusCode::kIo, std::strerror(error));
  return bytes;
}

Status CheckRate(int64_t rate) {
  if (rate >= 8000 && rate <= 96000) return {};
  return Status(StatusCode::kUnsupported,
                "a sample rate of " + std::to_string(rate) +
                    " Hz is outside the range of 8 to 96 kHz");
}

}  // namespace

Result<std::vector<float>> ReadAudio(const std::string& path, int sample_rate) {
  INGOT_RETURN_IF_ERROR(CheckRate(sample_rate));
  const Result<std::string> bytes = ReadFile(path);
  if (!bytes.ok()) return bytes.status().WithContext(path);
  const Result<Recording> wav = DecodeWav(*bytes);
  if (!wav.ok()) return wav.status().WithContext(path);
  INGOT_RETURN_IF_ERROR(CheckRate(wav->sample_rate).WithContext(path));
  std::vector<float> samples =
      Resample(wav->samples, wav->sample_rate, sample_rate);
  // Floats may be louder than that, and a filter overshoots at sharp edges.
  for (float& sample : samples) sample = std::clamp(sample, -1.0f, 1.0f);
  return samples;
}

}  // namespace transcribe
