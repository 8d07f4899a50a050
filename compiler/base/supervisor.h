// Lets a command be ended at any moment, and leave nothing behind.

#ifndef COMPILER_BASE_SUPERVISOR_H_
#define COMPILER_BASE_SUPERVISOR_H_

#include <string>

namespace ingot {

// Returns in a copy of this process, which must have one thread. However the
// copy or the original ends, even by SIGKILL, the copy's descendants then end,
// and its TemporaryFolders and uncommitted OutputFiles go. The original waits
// for that, and ends as the copy did, or by the signal that it was sent.
//
// `daemon` is a program whose processes stay, once they have their own session.
void ContinueSupervised(const std::string& daemon);

}  // namespace ingot

#endif  // COMPILER_BASE_SUPERVISOR_H_
