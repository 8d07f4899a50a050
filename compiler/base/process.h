// Child processes.

#ifndef COMPILER_BASE_PROCESS_H_
#define COMPILER_BASE_PROCESS_H_

#include <sys/types.h>

#include <array>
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

// A command that runs beside its parent, and may wait on its standard input for
// Notify(). If it has not been waited for, it is killed.
class ChildProcess {
 public:
  explicit ChildProcess(const Command& command);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Writes one byte to its standard input.
  void Notify() const;
  // Returns as RunCommand does. Call it at most once.
  int Wait();

 private:
  std::array<int, 2> pipe_ = {-1, -1};
  pid_t id_ = 0;
};

}  // namespace ingot

#endif  // COMPILER_BASE_PROCESS_H_
