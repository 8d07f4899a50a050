// Descriptions for programs. docs/inspect.md lists the keys.

#ifndef COMPILER_INSPECT_JSON_H_
#define COMPILER_INSPECT_JSON_H_

#include <string>

#include "compiler/inspect/profile.h"
#include "compiler/inspect/summary.h"

namespace ingot::inspect {

std::string SummaryJson(const Summary& summary);

// These need the summary's model and analysis.
std::string ProfileJson(const Summary& summary, const Profile& profile);
// In the Trace Event Format, which Perfetto opens.
std::string TraceJson(const Summary& summary, const Profile& profile);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_JSON_H_
