// There are three processes: the original, its child the janitor, and the
// janitor's child the worker. The janitor has a process group of its own, so it
// survives whatever is sent to the job.

#include "compiler/base/supervisor.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <initializer_list>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/leftovers.h"
#include "compiler/base/text.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

// Tells the janitor that the original was interrupted, or is gone.
constexpr int kStop = SIGUSR1;
// As in a shell, an exit code above this stands for a signal.
constexpr int kSignalCodes = 128;

sigset_t SetOf(std::initializer_list<int> signals) {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : signals) sigaddset(&set, signal);
  return set;
}

// Under `nohup`, for one, a signal is ignored and must stay so.
sigset_t SignalsToWatch() {
  sigset_t set = SetOf({SIGCHLD});
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action = {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&set, signal);
  }
  return set;
}

// The child gets `signal` when its parent ends.
pid_t Fork(int signal) {
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) {
    const int error = errno;
    RemoveLeftovers();
    throw UserError(Cat("cannot start a process: ", std::strerror(error)));
  }
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, signal);
    if (getppid() != parent) raise(signal);
  }
  return child;
}

struct Ending {
  int code = 0;
  bool interrupted = false;
};

// Waits for the child. If one of the `signals` comes first, other than SIGCHLD,
// it sends `stop` to the child, and the code is that signal's.
Ending Await(pid_t child, const sigset_t& signals, int stop) {
  int interruption = 0;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const int signal = sigwaitinfo(&signals, nullptr);
    if (signal <= 0 || signal == SIGCHLD || interruption != 0) continue;
    interruption = signal;
    kill(child, stop);
  }
  if (interruption != 0) return {kSignalCodes + interruption, true};
  if (WIFSIGNALED(status)) return {kSignalCodes + WTERMSIG(status), true};
  return {WEXITSTATUS(status), false};
}

// With those that have just ended, whose own children may have been missed.
std::vector<pid_t> Children() {
  std::vector<pid_t> children;
  std::error_code error;
  for (fs::directory_iterator entry("/proc", error), end; entry != end;
       entry.increment(error)) {
    const std::string name = entry->path().filename();
    pid_t id = 0;
    std::from_chars(name.data(), name.data() + name.size(), id);
    if (id > 0 && waitpid(id, nullptr, WNOHANG) >= 0) children.push_back(id);
  }
  return children;
}

// An orphan becomes the janitor's child, so each round ends one generation.
// After a whole run, a server that the model has detached stays too.
void EndDescendants(const std::string& daemon, bool interrupted) {
  for (bool found = true; found;) {
    found = false;
    for (const pid_t child : Children()) {
      std::error_code absent;
      const bool is_detached = getsid(child) != getsid(0);
      if (waitpid(child, nullptr, WNOHANG) == 0) {
        if (is_detached &&
            (!interrupted ||
             fs::equivalent(Cat("/proc/", child, "/exe"), daemon, absent))) {
          continue;
        }
        kill(child, SIGKILL);
        waitpid(child, nullptr, 0);
      }
      found = true;
    }
  }
}

[[noreturn]] void BeJanitor(pid_t worker, const std::string& daemon) {
  setpgid(0, 0);
  const Ending ending = Await(worker, SetOf({SIGCHLD, kStop}), SIGKILL);
  EndDescendants(daemon, ending.interrupted);
  RemoveLeftovers();
  _exit(ending.code);
}

[[noreturn]] void BeOriginal(pid_t janitor, const sigset_t& watched) {
  const int code = Await(janitor, watched, kStop).code;
  RemoveLeftovers();  // In case the janitor itself was killed.
  if (code > kSignalCodes) {
    // A shell stops its script only if the command died of the signal. A crash
    // has left its core already.
    prctl(PR_SET_DUMPABLE, 0);
    const sigset_t fatal = SetOf({code - kSignalCodes});
    sigprocmask(SIG_UNBLOCK, &fatal, nullptr);
    raise(code - kSignalCodes);
  }
  _exit(code);
}

}  // namespace

void ContinueSupervised(const std::string& daemon) {
  signal(SIGCHLD, SIG_DFL);
  const sigset_t watched = SignalsToWatch();
  sigset_t blocked = watched;
  sigaddset(&blocked, kStop);
  sigset_t inherited;
  sigprocmask(SIG_BLOCK, &blocked, &inherited);
  CollectLeftovers();
  if (const pid_t janitor = Fork(kStop)) BeOriginal(janitor, watched);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  if (const pid_t worker = Fork(SIGKILL)) BeJanitor(worker, daemon);
  // Ctrl-C goes to the whole job, and would make each Python print a traceback.
  sigaddset(&inherited, SIGINT);
  sigprocmask(SIG_SETMASK, &inherited, nullptr);
}

}  // namespace ingot
