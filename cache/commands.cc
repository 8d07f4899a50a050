#include "cache/commands.h"

#include <poll.h>

#include <cinttypes>
#include <cstdio>
#include <filesystem>
#include <optional>
#include <utility>
#include <vector>

#include "cache/connection.h"
#include "cache/daemon.h"
#include "cache/error.h"

namespace ingot::cache {
namespace {

constexpr std::chrono::seconds kLockPatience(20);

Figures Ask(const std::string& directory, const Request& request) {
  const std::string self = std::filesystem::read_symlink("/proc/self/exe");
  return Connection::Open(directory, self).Call(request).figures;
}

uint64_t FigureNamed(const Figures& figures, std::string_view name) {
  for (const auto& figure : figures) {
    if (figure.first == name) return figure.second;
  }
  throw Error("the daemon's answer lacks " + std::string(name));
}

bool ExistsOrSaySo(const std::string& directory) {
  if (Folder::HoldsCache(directory)) return true;
  std::printf("There is no cache in %s.\n", directory.c_str());
  return false;
}

void PrintSize(const Figures& figures) {
  std::printf("%" PRIu64 " entries in %" PRIu64 " bytes; the limit is %" PRIu64
              ".\n",
              FigureNamed(figures, "entries"), FigureNamed(figures, "bytes"),
              FigureNamed(figures, "max_bytes"));
}

// This host may have used the folder itself, and its own folder in it.
std::vector<Connection> FindDaemons(std::string directory, bool replace) {
  std::vector<Connection> daemons;
  for (; Folder::HoldsCache(directory); directory = HostFolder(directory)) {
    if (auto daemon = Connection::TryOpen(Folder(directory), replace)) {
      daemons.push_back(std::move(*daemon));
    }
  }
  return daemons;
}

void StopDaemon(Connection& connection) {
  if (connection.daemon().version != kProtocolVersion) {
    if (connection.daemon().replace) return;
    throw Error("another release of Ingot serves this folder, as process " +
                std::to_string(connection.daemon().process_id));
  }
  connection.Call({.operation = Operation::kStop});
}

// A daemon may be left from `ingot cache stats`. Its clients can use the
// server.
Descriptor LockForServer(const Folder& folder) {
  const Clock::time_point deadline = Clock::now() + kLockPatience;
  while (Clock::now() < deadline) {
    if (Descriptor lock = folder.TryLock()) return lock;
    if (auto holder = Connection::TryOpen(folder, /*replace=*/true)) {
      if (holder->daemon().is_server)
        throw Error("another server is using " + folder.path());
      StopDaemon(*holder);
    }
    poll(nullptr, 0, 10);
  }
  throw Error(
      folder.path() +
      " is locked by a process that does not answer, perhaps on another host");
}

}  // namespace

void PrintStats(const std::string& given, bool as_json) {
  const std::string directory =
      Folder::HoldsCache(given) ? ChooseFolder(given) : given;
  const Figures figures = Folder::HoldsCache(directory)
                              ? Ask(directory, {.operation = Operation::kStats})
                              : Describe(Totals{}, /*disk_bytes=*/0);
  if (as_json) {
    std::puts(FormatStats(directory, figures).c_str());
    return;
  }
  std::printf("%-15s %s\n", "directory", directory.c_str());
  for (const auto& [name, value] : figures) {
    std::printf("%-15s %" PRIu64 "\n", name.c_str(), value);
  }
}

void Collect(const std::string& directory, uint64_t new_max_bytes) {
  if (new_max_bytes == 0 && !ExistsOrSaySo(directory)) return;
  PrintSize(Ask(directory, {.operation = Operation::kCollect,
                            .max_bytes = new_max_bytes}));
}

bool Verify(const std::string& directory) {
  if (!ExistsOrSaySo(directory)) return true;
  const Figures figures = Ask(directory, {.operation = Operation::kVerify});
  const uint64_t removed = FigureNamed(figures, "removed");
  std::printf("Checked %" PRIu64 " entries, and removed %" PRIu64
              " because of damage.\n",
              FigureNamed(figures, "checked"), removed);
  const bool rebuilt = FigureNamed(figures, "rebuilt") > 0;
  if (rebuilt)
    std::puts("The store's own files were damaged, and have been rebuilt.");
  return removed == 0 && !rebuilt;
}

void Clear(const std::string& directory) {
  if (!ExistsOrSaySo(directory)) return;
  PrintSize(Ask(directory, {.operation = Operation::kClear}));
}

void Flush(const std::string& directory) {
  for (Connection& daemon : FindDaemons(directory, /*replace=*/false)) {
    if (daemon.daemon().version == kProtocolVersion)
      daemon.Call({.operation = Operation::kFlush});
  }
}

void Stop(const std::string& directory) {
  for (Connection& daemon : FindDaemons(directory, /*replace=*/true))
    StopDaemon(daemon);
}

void RunDaemon(const std::string& directory, std::chrono::seconds idle_limit,
               bool detach) {
  Descriptor parent = detach ? BeginDetaching() : Descriptor();
  std::optional<Folder> folder;
  Descriptor lock;
  for (;; poll(nullptr, 0, 10)) {
    lock = folder.emplace(ChooseFolder(directory)).TryLock();
    if (lock || Connection::TryOpen(*folder, /*replace=*/false)) break;
  }
  std::optional<Daemon> daemon;
  if (lock) daemon.emplace(*folder, std::move(lock), idle_limit);
  if (detach) FinishDetaching(std::move(parent));
  if (daemon) daemon->Run();
}

void Serve(const std::string& directory, const ServeOptions& options) {
  const Access access(options.access, options.http.address.host);
  const Folder folder(directory);
  Daemon daemon(folder, LockForServer(folder), /*idle_limit=*/std::nullopt);
  const HttpServer server(daemon.store(), access, options.http);
  if (options.max_bytes != 0) daemon.store().SetMaxBytes(options.max_bytes);
  if (!access.has_writers()) {
    std::fputs(
        "ingot: warning: no one may write to this server; give it "
        "--write-credentials\n",
        stderr);
  }
  std::printf("Serving %s at %s\n", directory.c_str(), server.url().c_str());
  std::fflush(stdout);
  daemon.Run();
}

}  // namespace ingot::cache
