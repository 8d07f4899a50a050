// Makes room on a server that has all the connections it can take.
#ifndef INGOT_CACHE_SERVER_QUIET_CONNECTIONS_H_
#define INGOT_CACHE_SERVER_QUIET_CONNECTIONS_H_

#include <cstddef>

namespace ingot::cache {

// Shuts down the `count` of this process's connections on `port` that have gone
// longest without moving a byte. Their threads then find them closed.
void CloseQuietestConnections(int port, size_t count);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SERVER_QUIET_CONNECTIONS_H_
