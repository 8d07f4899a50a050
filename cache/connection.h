// A client's connection to the daemon.
#ifndef INGOT_CACHE_CONNECTION_H_
#define INGOT_CACHE_CONNECTION_H_

#include <optional>
#include <string>
#include <utility>

#include "cache/clock.h"
#include "cache/folder.h"
#include "cache/protocol.h"
#include "cache/socket.h"

namespace ingot::cache {

// For one thread at a time.
class Connection {
 public:
  // Connects to the folder's daemon, starting `tool` if there is none or if it
  // speaks another version. With an empty `tool`, only connects.
  static Connection Open(const std::string& directory, const std::string& tool);

  // Nothing if no daemon is running. `replace` is as in Greeting.
  static std::optional<Connection> TryOpen(const Folder& folder, bool replace);

  const Greeting& daemon() const { return daemon_; }

  // Sends the request and returns its first reply. Throws if that is a failure.
  Reply Call(const Request& request);
  Reply NextReply();

 private:
  Connection(Socket socket, Greeting daemon)
      : socket_(std::move(socket)), daemon_(daemon) {}

  Socket socket_;
  Greeting daemon_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_CONNECTION_H_
