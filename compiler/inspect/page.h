// A program as one HTML file that needs nothing else.

#ifndef COMPILER_INSPECT_PAGE_H_
#define COMPILER_INSPECT_PAGE_H_

#include <string>

#include "compiler/inspect/profile.h"
#include "compiler/inspect/summary.h"

namespace ingot::inspect {

// Needs the summary's model and analysis. With a profile, the page has its
// times, and the steps of only that call.
std::string Page(const Summary& summary, Device device, const Profile* profile);

}  // namespace ingot::inspect

#endif  // COMPILER_INSPECT_PAGE_H_
