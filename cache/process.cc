#include "cache/process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "cache/error.h"
#include "cache/posix.h"

namespace ingot::cache {
namespace {

struct Pipe {
  Pipe() {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) ThrowErrno("cannot make a pipe");
    reader = Descriptor(ends[0]);
    writer = Descriptor(ends[1]);
  }
  Descriptor reader;
  Descriptor writer;
};

std::vector<char*> Pointers(const std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (const std::string& text : strings) {
    pointers.push_back(const_cast<char*>(text.c_str()));
  }
  pointers.push_back(nullptr);
  return pointers;
}

// Cut short, and without the characters that would control a terminal.
std::string LastLine(const Descriptor& file) {
  std::string tail(4096, '\0');
  const off_t start = lseek(file.get(), 0, SEEK_END) - std::ssize(tail);
  tail.resize(std::max<ssize_t>(
      pread(file.get(), tail.data(), tail.size(), std::max<off_t>(start, 0)),
      0));
  const auto lines = MeaningfulLines(tail);
  std::string line(lines.empty() ? "" : lines.back().substr(0, 1000));
  std::erase_if(line, [](unsigned char letter) { return letter < ' '; });
  return line;
}

pid_t Spawn(const Command& command, int input, int output, int errors) {
  const std::vector<char*> arguments = Pointers(command.arguments);
  const std::vector<char*> variables = Pointers(command.environment);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t no_signals;
  sigemptyset(&no_signals);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, arguments[0], &actions, &attributes,
                                   arguments.data(), variables.data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) {
    errno = failure;
    ThrowErrno("cannot run " + command.arguments[0]);
  }
  return child;
}

// Returns whether the child succeeded; kills its group at `deadline`.
bool Reap(pid_t child, Clock::time_point deadline) {
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (Clock::now() >= deadline) kill(-child, SIGKILL);
    poll(nullptr, 0, 1);
  }
  return WIFEXITED(status) && WEXITSTATUS(status) == 0;
}

}  // namespace

ProcessResult RunProcess(const Command& command, Clock::time_point deadline) {
  const std::string& name = command.arguments[0];
  const std::string& input = command.input;
  Pipe in;
  Pipe out;
  // Written first, so that a child that reads nothing raises no SIGPIPE.
  fcntl(in.writer.get(), F_SETFL, O_NONBLOCK);
  if (write(in.writer.get(), input.data(), input.size()) != std::ssize(input)) {
    throw Error("the input for " + name + " is too long");
  }
  in.writer = Descriptor();
  const Descriptor errors(memfd_create("stderr", MFD_CLOEXEC));
  if (!errors) ThrowErrno("cannot run " + name);
  const pid_t child =
      Spawn(command, in.reader.get(), out.writer.get(), errors.get());
  out.writer = Descriptor();

  ProcessResult result;
  try {
    result.output = ReadToEnd(out.reader.get(), name, deadline);
  } catch (const Error& error) {
    Reap(child, Clock::now());
    const std::string complaint = LastLine(errors);
    throw Error(error.what() + (complaint.empty() ? "" : ": " + complaint));
  }
  result.succeeded = Reap(child, deadline);
  result.complaint = LastLine(errors);
  return result;
}

}  // namespace ingot::cache
