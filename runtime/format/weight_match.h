// Pairs named tensors with a program's parameters and buffers, the same way at
// build time and at run time.

#ifndef RUNTIME_FORMAT_WEIGHT_MATCH_H_
#define RUNTIME_FORMAT_WEIGHT_MATCH_H_

#include <string>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/status.h"
#include "runtime/view.h"

namespace ingot::format {

// For each stored tensor, its value among `values`, or null. Constants never
// match. As in load_state_dict, the last of a tied weight's names wins.
//
// With `complete`, every parameter and buffer needs a value, and other values
// are ignored. Without it, every value needs a parameter or a buffer.
Result<std::vector<const AnyView*>> MatchWeights(
    const Description& description, const std::vector<NamedView>& values,
    bool complete);

// Succeeds if StoreWeight accepts the value.
Status CheckWeightValue(const Weight& weight, const std::string& name,
                        const AnyView& value);

}  // namespace ingot::format

#endif  // RUNTIME_FORMAT_WEIGHT_MATCH_H_
