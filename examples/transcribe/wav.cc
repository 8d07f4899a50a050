#include "examples/transcribe/wav.h"

#include <cmath>
#include <cstring>
#include <string_view>

namespace transcribe {
namespace {

using ingot::Result;
using ingot::Status;
using ingot::StatusCode;

constexpr int kPcm = 1;
constexpr int kFloat = 3;
constexpr int kExtensible = 0xFFFE;
// A recorder that cannot go back to its header claims 2 or 4 GiB, or nearly.
constexpr size_t kUnknownSize = 0x7FFF0000;

struct Format {
  int encoding;
  size_t channels;
  int64_t sample_rate;
  size_t sample_bytes;
};

// Ingot runs only where numbers are little-endian, as they are in the file.
template <typename T>
T Read(std::string_view bytes, size_t at) {
  T value;
  std::memcpy(&value, bytes.data() + at, sizeof(T));
  return value;
}

Status Corrupt(const char* why) { return Status(StatusCode::kCorrupt, why); }

Status Unsupported(const std::string& what) {
  return Status(StatusCode::kUnsupported,
                what + "; convert it to a WAV file of 16-bit PCM");
}

const char* OtherFormat(std::string_view bytes) {
  const std::string_view magic = bytes.substr(0, 4);
  if (magic == "RF64") return "it is an RF64 file";
  if (magic == "RIFX") return "it is a big-endian WAV file";
  if (magic == "fLaC") return "it is a FLAC file";
  if (magic == "OggS") return "it is an Ogg file";
  if (magic.substr(0, 3) == "ID3") return "it is an MP3 file";
  if (bytes.substr(4, 4) == "ftyp") return "it is an MP4 or M4A file";
  return "it is not a WAV file";
}

std::string EncodingName(int encoding) {
  if (encoding == 2 || encoding == 0x11) return "ADPCM";
  if (encoding == 6) return "A-law";
  if (encoding == 7) return "mu-law";
  return "format " + std::to_string(encoding);
}

Result<Format> ReadFormat(std::string_view chunk) {
  if (chunk.size() < 16) return Corrupt("its fmt chunk is too short");
  const size_t bits = Read<uint16_t>(chunk, 14);
  Format format{Read<uint16_t>(chunk, 0), Read<uint16_t>(chunk, 2),
                Read<uint32_t>(chunk, 4), (bits + 7) / 8};
  if (format.encoding == kExtensible) {
    if (chunk.size() < 40) return Corrupt("its fmt chunk is too short");
    format.encoding = Read<uint16_t>(chunk, 24);
  }
  if (format.encoding != kPcm && format.encoding != kFloat) {
    return Unsupported("its samples are in " + EncodingName(format.encoding));
  }
  if (format.encoding == kPcm ? bits < 8 || bits > 32
                              : bits != 32 && bits != 64) {
    return Unsupported("its samples have " + std::to_string(bits) + " bits");
  }
  if (format.channels == 0) return Corrupt("it has no channels");
  if (Read<uint16_t>(chunk, 12) != format.channels * format.sample_bytes) {
    return Corrupt("its frame size does not fit its channels and bits");
  }
  return format;
}

double ReadSample(const Format& format, std::string_view data, size_t at) {
  const size_t size = format.sample_bytes;
  if (format.encoding == kFloat) {
    return size == 4 ? Read<float>(data, at) : Read<double>(data, at);
  }
  if (size == 1) return (Read<uint8_t>(data, at) - 128) / 128.0;
  int32_t wide = 0;  // The sample fills its high bytes.
  std::memcpy(reinterpret_cast<char*>(&wide) + 4 - size, &data[at], size);
  return wide / 2147483648.0;
}

Result<Recording> ReadSamples(const Format& format, std::string_view data) {
  Recording recording{format.sample_rate, {}};
  recording.samples.resize(data.size() / format.sample_bytes / format.channels);
  if (recording.samples.empty()) return Corrupt("it has no samples");
  size_t at = 0;
  for (float& mean : recording.samples) {
    double sum = 0;
    for (size_t i = 0; i < format.channels; ++i, at += format.sample_bytes) {
      sum += ReadSample(format, data, at);
    }
    mean = static_cast<float>(sum / format.channels);
    if (!std::isfinite(mean)) return Corrupt("a sample is not a finite number");
  }
  return recording;
}

}  // namespace

Result<Recording> DecodeWav(const std::string& bytes) {
  const std::string_view file = bytes;
  if (file.size() < 12) return Corrupt("it is too short for a WAV file");
  if (file.substr(0, 4) != "RIFF" || file.substr(8, 4) != "WAVE") {
    return Unsupported(OtherFormat(file));
  }
  Result<Format> format = Corrupt("it has no fmt chunk before its samples");
  for (size_t at = 12; at + 8 <= file.size();) {
    const std::string_view name = file.substr(at, 4);
    const size_t size = Read<uint32_t>(file, at + 4);
    at += 8;
    const std::string_view chunk = file.substr(at, size);
    if (name == "fmt ") format = ReadFormat(chunk);
    if (name == "data") {
      if (!format.ok()) return format.status();
      // A recorder that was stopped may leave the sizes of an empty file.
      const bool unfinished = size == 0 && Read<uint32_t>(file, 4) <= at - 8;
      if (unfinished) return ReadSamples(*format, file.substr(at));
      if (chunk.size() < size && size < kUnknownSize) {
        return Corrupt("it is cut short in its samples");
      }
      return ReadSamples(*format, chunk);
    }
    at += size + size % 2;
  }
  return Corrupt("it has no data chunk");
}

}  // namespace transcribe
