// Keeps track of temporary files, so that another process can remove them.

#ifndef COMPILER_BASE_LEFTOVERS_H_
#define COMPILER_BASE_LEFTOVERS_H_

#include <string>

namespace ingot {

// Makes a folder that only the user can read. Throws UserError.
std::string MakeTemporaryFolder();

// From now on this process and its forks make their temporary folders inside a
// new one, and note their other temporary files there. Call it before starting
// any thread.
void CollectLeftovers();

// Call it before making the file. It does nothing unless they are collected.
void NoteLeftover(const std::string& path);

// Removes all that was collected.
void RemoveLeftovers();

}  // namespace ingot

#endif  // COMPILER_BASE_LEFTOVERS_H_
