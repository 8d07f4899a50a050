#include "cache/posix.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>

#include "cache/error.h"

namespace ingot::cache {
namespace {

constexpr size_t kMaxTextBytes = 1 << 20;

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

std::string ReadToEnd(int descriptor, const std::string& name,
                      Clock::time_point deadline) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (text.size() <= kMaxTextBytes) {
    if (!WaitForInput(descriptor, deadline)) throw Error(name + " timed out");
    const ssize_t count = read(descriptor, buffer.data(), buffer.size());
    if (count == 0) return text;
    if (count > 0) {
      text.append(buffer.data(), count);
    } else if (errno != EINTR) {
      ThrowErrno("cannot read " + name);
    }
  }
  throw Error(name + " gave more than 1 MiB of text");
}

pid_t Spawn(const Command& command, int input, int output) {
  std::vector<char*> arguments;
  arguments.reserve(command.arguments.size() + 1);
  for (const std::string& argument : command.arguments) {
    arguments.push_back(const_cast<char*>(argument.c_str()));
  }
  arguments.push_back(nullptr);

  constexpr std::string_view kLibraryPath = "LD_LIBRARY_PATH=";
  std::string library_path = std::string(kLibraryPath) + command.library_path;
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (command.library_path.empty() ||
        !std::string_view(*variable).starts_with(kLibraryPath)) {
      variables.push_back(*variable);
    }
  }
  if (!command.library_path.empty()) variables.push_back(library_path.data());
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  if (command.capture_stderr) {
    posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null",
                                     O_WRONLY, 0);
  }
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

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

std::string Descriptor::Path() const {
  return "/proc/self/fd/" + std::to_string(number_);
}

void ThrowErrno(const std::string& what) {
  throw Error(what + ": " + std::generic_category().message(errno));
}

std::string GetEnvironment(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

std::string ReadSmallFile(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) ThrowErrno("cannot read " + path);
  return ReadToEnd(file.get(), path, Clock::now() + std::chrono::seconds(10));
}

std::vector<std::string_view> MeaningfulLines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  constexpr std::string_view kBlanks = " \t\r";
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    const size_t first = line.find_first_not_of(kBlanks);
    if (first == std::string_view::npos || line[first] == '#') continue;
    lines.push_back(
        line.substr(first, line.find_last_not_of(kBlanks) + 1 - first));
  }
  return lines;
}

bool WaitForInput(int descriptor, Clock::time_point deadline) {
  for (;;) {
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    pollfd request{.fd = descriptor, .events = POLLIN, .revents = 0};
    const int ready =
        poll(&request, 1, static_cast<int>(std::max<int64_t>(left.count(), 0)));
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) ThrowErrno("cannot wait for input");
  }
}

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
  const pid_t child = Spawn(command, in.reader.get(), out.writer.get());
  out.writer = Descriptor();

  ProcessResult result;
  try {
    result.output = ReadToEnd(out.reader.get(), name, deadline);
  } catch (const Error&) {
    Reap(child, Clock::now());
    throw;
  }
  result.succeeded = Reap(child, deadline);
  return result;
}

}  // namespace ingot::cache
