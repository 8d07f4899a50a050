#include "examples/transcribe/audio.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <string>
#include <vector>

namespace transcribe {
namespace {

using Samples = std::vector<float>;

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()),
          values.size() * sizeof(T)};
}

std::string Header(const std::string& name, size_t size) {
  return name + Bytes<uint32_t>({static_cast<uint32_t>(size)});
}

std::string Chunk(const std::string& name, const std::string& body) {
  return Header(name, body.size()) + body + std::string(body.size() % 2, '\0');
}

std::string Format(uint16_t encoding, uint16_t bits, uint16_t channels = 1,
                   uint32_t rate = 16000, const std::string& extension = "") {
  const uint16_t frame = channels * bits / 8;
  return Chunk("fmt ", Bytes<uint16_t>({encoding, channels}) +
                           Bytes<uint32_t>({rate, rate * frame}) +
                           Bytes<uint16_t>({frame, bits}) + extension);
}

std::string Extensible(uint16_t encoding, uint16_t bits, uint16_t channels) {
  return Format(0xFFFE, bits, channels, 16000,
                Bytes<uint16_t>({22, bits, 0, 0, encoding, 0, 0, 0x10, 0x80,
                                 0xAA00, 0x3800, 0x719B}));
}

std::string Wav(const std::string& chunks) {
  return Chunk("RIFF", "WAVE" + chunks);
}

std::string Path() { return testing::TempDir() + "audio.wav"; }

ingot::Result<Samples> Read(const std::string& file) {
  std::ofstream(Path(), std::ios::binary) << file;
  return ReadAudio(Path(), 16000);
}

Samples Decode(const std::string& format, const std::string& data) {
  return Read(Wav(format + Chunk("data", data))).value();
}

// A fifth of a second.
Samples Tone(double hertz, int rate) {
  Samples tone(rate / 5);
  for (size_t i = 0; i < tone.size(); ++i) {
    tone[i] = 0.9 * std::sin(2 * M_PI * hertz * i / rate);
  }
  return tone;
}

TEST(AudioTest, SixteenBitsAreExact) {
  std::vector<int16_t> all;
  Samples expected;
  for (int sample = -32768; sample < 32768; ++sample) {
    all.push_back(sample);
    expected.push_back(sample / 32768.0f);
  }
  EXPECT_TRUE(Decode(Format(1, 16), Bytes(all)) == expected);
}

TEST(AudioTest, ReadsEveryEncoding) {
  const Samples expected = {-1, 0.5};
  const std::string wide = Bytes<uint8_t>({0, 0, 0x80, 0, 0, 0x40});
  EXPECT_EQ(Decode(Format(1, 8), Bytes<uint8_t>({0, 192})), expected);
  EXPECT_EQ(Decode(Format(1, 24), wide), expected);
  EXPECT_EQ(Decode(Format(1, 32), Bytes<int>({INT32_MIN, 1 << 30})), expected);
  EXPECT_EQ(Decode(Format(3, 32), Bytes<float>({-1.5, 0.5})), expected);
  EXPECT_EQ(Decode(Format(3, 64), Bytes<double>({-1, 0.5})), expected);
  EXPECT_EQ(Decode(Extensible(3, 32, 1), Bytes(expected)), expected);
  EXPECT_EQ(Decode(Extensible(1, 24, 2), wide), Samples{-0.25});
}

TEST(AudioTest, FindsTheSamples) {
  const std::string format = Format(1, 16);
  const std::string data = Bytes<int16_t>({16384, -8192});
  for (const std::string& file : {
           Wav(Chunk("JUNK", "odd") + Chunk("bext", "data") + format +
               Chunk("data", data) + Chunk("LIST", "INFO")),
           Header("RIFF", 0xFFFFFFFF) + "WAVE" + format +
               Header("data", 0xFFFFFFFF) + data + "?",
           Wav(format + Header("data", 0x7FFFF000) + data),
           Wav(format + Header("data", 0)) + data,
       }) {
    EXPECT_EQ(Read(file).value(), (Samples{0.5, -0.25}));
  }
}

TEST(AudioTest, KeepsLowTonesAndDropsThoseThatWouldAlias) {
  for (const int rate : {8000, 11025, 22050, 44100, 47999, 96000}) {
    for (const double hertz : {440, 3400, 6900, 8050, 10000}) {
      if (hertz > rate * 0.47) continue;
      const Samples got =
          Decode(Format(3, 32, 1, rate), Bytes(Tone(hertz, rate)));
      const Samples expected = Tone(hertz < 8000 ? hertz : 0, 16000);
      ASSERT_EQ(got.size(), expected.size());
      float error = 0;
      // The tone's sudden start and end are no part of it.
      for (size_t i = 200; i < got.size() - 200; ++i) {
        error = std::max(error, std::abs(got[i] - expected[i]));
      }
      EXPECT_LT(error, 3e-5) << hertz << " Hz at " << rate;
    }
  }
}

TEST(AudioTest, ErrorsNameTheFileAndTheCause) {
  const std::string data = Chunk("data", "12345678");
  const std::string format = Format(1, 16);
  const std::string cases[][2] = {
      {"", "too short for a WAV file"},
      {"plain text, not sound", "not a WAV file"},
      {"ID3 and then music", "an MP3 file"},
      {Wav(Format(7, 8) + data), "mu-law"},
      {Wav(Extensible(6, 8, 1) + data), "A-law"},
      {Wav(Format(0xFFFE, 16) + data), "fmt chunk is too short"},
      {Wav(Chunk("fmt ", "") + data), "fmt chunk is too short"},
      {Wav(Format(3, 16) + data), "16 bits"},
      {Wav(Format(1, 12) + data), "frame size"},
      {Wav(Format(1, 16, 0) + data), "no channels"},
      {Wav(Format(1, 16, 1, 0) + data), "0 Hz"},
      {Wav(data), "no fmt chunk"},
      {Wav(format), "no data chunk"},
      {Wav(format + Chunk("data", "") + Chunk("LIST", "INFO")), "no samples"},
      {Wav(format + Header("data", 100) + "12"), "cut short"},
      {Wav(Format(3, 32) + Chunk("data", Bytes<float>({NAN}))), "finite"},
  };
  for (const auto& [file, cause] : cases) {
    const std::string message = Read(file).status().message();
    EXPECT_TRUE(message.starts_with(Path())) << cause;
    EXPECT_NE(message.find(cause), std::string::npos) << message;
  }
  EXPECT_EQ(ReadAudio("absent.wav", 16000).status().message(),
            "absent.wav: No such file or directory");
  EXPECT_EQ(ReadAudio(".", 16000).status().message(), ".: Is a directory");
  EXPECT_EQ(ReadAudio(Path(), 0).status().code(),
            ingot::StatusCode::kUnsupported);
}

}  // namespace
}  // namespace transcribe
