#include "compiler/base/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "compiler/base/error.h"
#include "compiler/base/text.h"

namespace ingot {
namespace {

// With a negative `input` the command reads nothing.
pid_t Spawn(const Command& command, int input) {
  std::vector<std::string> arguments = command.arguments;
  std::vector<char*> argv;
  argv.reserve(arguments.size() + 1);
  for (std::string& argument : arguments) argv.push_back(argument.data());
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (input < 0) {
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null",
                                     O_RDONLY, 0);
  } else {
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  }
  if (!command.log_path.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO,
                                     command.log_path.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0600);
    posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  char* no_variables = nullptr;
  pid_t child = 0;
  const int error =
      posix_spawn(&child, argv[0], &actions, nullptr, argv.data(),
                  command.inherit_environment ? environ : &no_variables);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw UserError(Cat("cannot run ", argv[0], ": ", strerror(error)));
  }
  return child;
}

int WaitFor(pid_t child) {
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) {
      throw UserError(Cat("lost a child process: ", strerror(errno)));
    }
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

int RunCommand(const Command& command) { return WaitFor(Spawn(command, -1)); }

// Both ends stay open here, so that a write never raises SIGPIPE.
ChildProcess::ChildProcess(const Command& command) {
  if (pipe2(pipe_.data(), O_CLOEXEC) != 0) {
    throw UserError(Cat("cannot make a pipe: ", strerror(errno)));
  }
  id_ = Spawn(command, pipe_[0]);
}

ChildProcess::~ChildProcess() {
  if (id_ != 0) {
    kill(id_, SIGKILL);
    waitpid(id_, nullptr, 0);
  }
  for (const int end : pipe_) close(end);
}

void ChildProcess::Notify() const {
  if (write(pipe_[1], "\n", 1) != 1) {
    throw UserError(Cat("cannot write to a pipe: ", strerror(errno)));
  }
}

int ChildProcess::Wait() { return WaitFor(std::exchange(id_, 0)); }

}  // namespace ingot
