// Child processes.

#ifndef COMPILER_BASE_PROCESS_H_
#define COMPILER_BASE_PROCESS_H_

#include <string>
#include <vector>

namespace ingot {

struct Command {
  std::vector<std::string> arguments;  // The first is the program's path.
  // Receives both output streams. If it is empty they are inherited.
  std::string log_path;
  bool inherit_environment = true;
};

// Runs no shell. Returns the exit code, or 128 plus the fatal signal.
int RunCommand(const Command& command);

}  // namespace ingot

#endif  // COMPILER_BASE_PROCESS_H_
