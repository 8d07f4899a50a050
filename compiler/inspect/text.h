// Descriptions for a terminal.

#ifndef COMPILER_INSPECT_TEXT_H_
#define COMPILER_INSPECT_TEXT_H_

#include <string>

#include "compiler/inspect/outline.h"
#include "compiler/inspect/profile.h"
#include "compiler/inspect/summary.h"

namespace ingot::inspect {

std::string SummaryText(const Summary& summary);

// IR, with names in comments.
std::string GraphText(const Model& model, Form form);

// These need the summary's model and analysis.
std::string StepsText(const Summary& summary, Device device);
std::string ProfileText(const Summary& summary, const Profile& profile);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_TEXT_H_
