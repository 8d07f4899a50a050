// Gives a program new weights from files.

#ifndef INGOT_RUNTIME_WEIGHTS_REPLACE_H_
#define INGOT_RUNTIME_WEIGHTS_REPLACE_H_

#include <string>
#include <vector>

#include "../program.h"
#include "../status.h"
#include "../weight_choice.h"

namespace ingot {

// Program::ReplaceWeights, with the tensors that `paths` hold. The files are
// read whole, so another process may be writing them: that gives an error.
Status ReplaceWeightsFromFiles(const Program& program,
                               const std::vector<std::string>& paths,
                               const WeightChoice& choice);
Status ReplaceWeightsFromFiles(const Program& program,
                               const std::vector<std::string>& paths,
                               WeightMatch match = WeightMatch::kAll);

namespace internal {
// The same, with advice in the words of the Python package.
Status ReplaceWeightsForPython(const Program& program,
                               const std::vector<std::string>& paths,
                               const WeightChoice& choice);
}  // namespace internal

}  // namespace ingot

#endif  // INGOT_RUNTIME_WEIGHTS_REPLACE_H_
