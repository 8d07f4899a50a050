// Decodes WAV files.

#ifndef EXAMPLES_TRANSCRIBE_WAV_H_
#define EXAMPLES_TRANSCRIBE_WAV_H_

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/status.h"

namespace transcribe {

struct Recording {
  int64_t sample_rate;
  std::vector<float> samples;  // The mean of the channels.
};

ingot::Result<Recording> DecodeWav(const std::string& bytes);

}  // namespace transcribe

#endif  // EXAMPLES_TRANSCRIBE_WAV_H_
