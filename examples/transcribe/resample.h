// Changes the sample rate of a signal.

#ifndef EXAMPLES_TRANSCRIBE_RESAMPLE_H_
#define EXAMPLES_TRANSCRIBE_RESAMPLE_H_

#include <cstdint>
#include <vector>

namespace transcribe {

// Keeps what is below 7/8 of the lower rate's Nyquist frequency, and takes what
// is above that frequency down by 90 dB. It adds no delay.
std::vector<float> Resample(const std::vector<float>& samples, int64_t from,
                            int64_t to);

}  // namespace transcribe

#endif  // EXAMPLES_TRANSCRIBE_RESAMPLE_H_
