// What to tell someone whose weights files do not suit their model.

#ifndef INGOT_RUNTIME_WEIGHTS_ADVICE_H_
#define INGOT_RUNTIME_WEIGHTS_ADVICE_H_

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/weights/fit.h"

namespace ingot::internal {

// Where a WeightChoice was written, and so how to spell a change to it.
enum class Syntax : uint8_t { kCpp, kPython, kBazel, kCommandLine };

// As in `weights_key = "ema"`.
std::string SpellKey(Syntax syntax, const std::string& key);

// Gives the line that lists the fit's unexpected names, after those in
// `unused`.
std::string ExplainUnexpected(const Fit& fit, Syntax syntax,
                              std::vector<std::string> unused);

// `reader` is Python that gives the state dict, for a line that renames it.
std::string ExplainMissing(const Fit& fit, const std::string& reader);

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_WEIGHTS_ADVICE_H_
