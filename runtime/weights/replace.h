// Gives a program new weights from files.

#ifndef RUNTIME_WEIGHTS_REPLACE_H_
#define RUNTIME_WEIGHTS_REPLACE_H_

#include <string>
#include <vector>

#include "runtime/program.h"
#include "runtime/status.h"

namespace ingot {

// Program::ReplaceWeights, with the tensors that WeightsFile finds in `paths`.
Status ReplaceWeightsFromFiles(const Program& program,
                               const std::vector<std::string>& paths,
                               WeightMatch match = WeightMatch::kAll);

}  // namespace ingot

#endif  // RUNTIME_WEIGHTS_REPLACE_H_
