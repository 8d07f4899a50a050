// The one process that has a cache folder's store open.
#ifndef INGOT_CACHE_DAEMON_H_
#define INGOT_CACHE_DAEMON_H_

#include <atomic>
#include <list>
#include <memory>
#include <optional>
#include <thread>

#include "cache/claims.h"
#include "cache/clock.h"
#include "cache/folder.h"
#include "cache/remote/remote.h"
#include "cache/socket.h"
#include "cache/store.h"

namespace ingot::cache {

// Construct it before starting any thread: it blocks SIGTERM and SIGINT, and
// takes them as a request to stop. It also empties the process's environment.
class Daemon {
 public:
  // `lock` is from folder.TryLock(). With no `idle_limit` this is a server,
  // which neither idles out nor makes way for another release.
  Daemon(const Folder& folder, Descriptor lock,
         std::optional<std::chrono::seconds> idle_limit);
  ~Daemon();

  Store& store() { return *store_; }

  // Answers clients until it is told to stop, has been idle for the limit, or
  // finds its folder deleted.
  void Run();

 private:
  struct Client {
    Socket socket;
    std::atomic<bool> finished = false;
    std::atomic<bool> awaits_stop = false;
    std::jthread thread = {};
  };

  void Admit();
  void Converse(Client& client);
  bool Greet(Socket& socket);
  bool OwnsSocket() const;

  const Folder& folder_;
  const std::optional<std::chrono::seconds> idle_limit_;
  const Descriptor signals_;
  const Descriptor stop_event_;
  Descriptor lock_;
  Descriptor listener_;
  const Descriptor socket_file_;
  const Descriptor store_folder_;
  std::unique_ptr<Store> store_;
  Claims claims_;
  Remotes remotes_;
  std::atomic<bool> retiring_ = false;
  std::list<Client> clients_;
};

// Forks, and returns in the child, which has its own session and none of the
// parent's descriptors but the standard three. The parent exits: with 0 when
// the child calls FinishDetaching(), else with 1.
Descriptor BeginDetaching();
void FinishDetaching(Descriptor parent);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_DAEMON_H_
