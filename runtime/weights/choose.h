// Finds a model's state dict in weights files, the same way at build time and
// at run time.

#ifndef INGOT_RUNTIME_WEIGHTS_CHOOSE_H_
#define INGOT_RUNTIME_WEIGHTS_CHOOSE_H_

#include <vector>

#include "runtime/format/description.h"
#include "runtime/status.h"
#include "runtime/view.h"
#include "runtime/weight_choice.h"
#include "runtime/weights/advice.h"
#include "runtime/weights/weights_file.h"

namespace ingot::internal {

// The tensors, under the model's own names. It never guesses: if two state
// dicts would do, or one has a name that the model lacks, it fails.
Result<std::vector<NamedView>> ChooseWeights(
    const format::Description& description, const WeightsFile& files,
    const WeightChoice& choice, Syntax syntax);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_CHOOSE_H_
