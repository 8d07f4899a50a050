// Writes an instance's weights to a file.

#ifndef INGOT_RUNTIME_WEIGHTS_SAVE_H_
#define INGOT_RUNTIME_WEIGHTS_SAVE_H_

#include <string>

#include "../program.h"
#include "../status.h"

namespace ingot {

// Writes what eager's `state_dict()` holds, as safetensors: the parameters and
// the buffers, with the state as it is now. A tied weight is written under each
// of its names. After an error, an earlier file at `path` is as it was.
Status SaveWeights(Instance& instance, const std::string& path);

}  // namespace ingot

#endif  // INGOT_RUNTIME_WEIGHTS_SAVE_H_
