// Pairs named tensors with a program's parameters and buffers, the same way at
// build time and at run time.

#ifndef INGOT_RUNTIME_FORMAT_WEIGHT_MATCH_H_
#define INGOT_RUNTIME_FORMAT_WEIGHT_MATCH_H_

#include <string>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/status.h"
#include "runtime/view.h"
#include "runtime/weight_choice.h"

namespace ingot::format {

// Whether load_state_dict needs a value for it. As in PyTorch, a batch norm
// keeps its own count of batches if it is given none.
bool IsRequired(const Weight& weight);

// Fails if the model's own Python would have to run on the new values.
Status CheckReplaceable(const Description& description, WeightMatch match);

// For each stored tensor, its value among `values`, or null. Constants never
// match. As in load_state_dict, the last of a tied weight's names wins.
Result<std::vector<const AnyView*>> MatchWeights(
    const Description& description, const std::vector<NamedView>& values,
    WeightMatch match);

// Succeeds if StoreWeight accepts the value.
Status CheckWeightValue(const Weight& weight, const std::string& name,
                        const AnyView& value);

}  // namespace ingot::format

#endif  // INGOT_RUNTIME_FORMAT_WEIGHT_MATCH_H_
