// Reads a recording as a speech model wants it.

#ifndef EXAMPLES_TRANSCRIBE_AUDIO_H_
#define EXAMPLES_TRANSCRIBE_AUDIO_H_

#include <string>
#include <vector>

#include "runtime/status.h"

namespace transcribe {

// Gives the mean of a WAV file's channels, in -1..1, at `sample_rate`. The file
// holds PCM of 8 to 32 bits or floats. Both rates are from 8 to 96 kHz.
ingot::Result<std::vector<float>> ReadAudio(const std::string& path,
                                            int sample_rate);

}  // namespace transcribe

#endif  // EXAMPLES_TRANSCRIBE_AUDIO_H_
