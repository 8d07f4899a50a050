// The daemon's answers to one client's requests.
#ifndef INGOT_CACHE_SESSION_H_
#define INGOT_CACHE_SESSION_H_

#include <set>
#include <string>

#include "cache/claims.h"
#include "cache/protocol.h"
#include "cache/remote/remote.h"
#include "cache/socket.h"
#include "cache/store.h"

namespace ingot::cache {

class Session {
 public:
  Session(Socket& client, Store& store, Claims& claims, Remotes& remotes)
      : client_(client), store_(store), claims_(claims), remotes_(remotes) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { ReleaseClaims(); }

  // Carries out any request but kStop. Throws only if the client has gone.
  void Answer(const Request& request);

 private:
  // These return the request's last reply.
  Reply Dispatch(const Request& request);
  Reply LookUp(const Request& request);
  Reply Claim(const Key& key, bool wait);
  Reply Put(const Request& request);

  Reply ReadLocal(const Key& key, Content content);
  void CountHit(Content content, Counter of_kernels);
  // Returns a warning, or an empty string.
  std::string Keep(const Key& key, const std::string& value);
  void ReleaseClaim(const Key& key);
  void ReleaseClaims();

  Socket& client_;
  Store& store_;
  Claims& claims_;
  Remotes& remotes_;
  std::set<Key> claimed_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SESSION_H_
