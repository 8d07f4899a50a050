// What Bazel's two cache protocols have in common.
#ifndef INGOT_CACHE_REMOTE_TRANSPORT_H_
#define INGOT_CACHE_REMOTE_TRANSPORT_H_

#include <cstddef>
#include <map>
#include <memory>
#include <set>
#include <string>

#include "cache/json.h"
#include "cache/posix.h"
#include "cache/reapi.h"
#include "cache/remote/exchange.h"
#include "cache/remote/url.h"

namespace ingot::cache {

// Blobs by their digests, or ActionResults by their Actions'.
using ByDigest = std::map<Digest, std::string>;

inline constexpr size_t kMaxActionResultBytes = size_t{64} << 10;

using Digests = std::set<Digest>;

// Talks to a server, on one thread. The requests of a call run side by side,
// and those that fail for a passing reason are repeated. One that fails for
// good is noted in the Exchange and left out of the result, like what the
// server lacks. Nothing in a result has been checked. A server that does not
// speak the protocol may cause an Error, which does not name it.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual ByDigest GetActionResults(const Digests& actions) = 0;
  virtual ByDigest GetBlobs(const Digests& digests) = 0;

  // These return the digests that the server has afterwards.
  virtual Digests FindBlobs(const Digests& digests) = 0;
  virtual Digests PutBlobs(const ByDigest& blobs) = 0;
  virtual Digests PutActionResults(const ByDigest& results) = 0;
};

// The libraries are told all of this, so that they read no variable.
struct Endpoint {
  Url url;
  Headers headers;
  std::string proxy;   // Empty for a direct connection.
  std::string socket;  // A Unix socket to use in place of the URL's host.
  std::string ca_file;
  std::string client_certificate_file;
  std::string client_key_file;
};

// `exchange` must outlive the result.
std::unique_ptr<Transport> MakeHttpTransport(Endpoint endpoint,
                                             Exchange& exchange);
std::unique_ptr<Transport> MakeGrpcTransport(Endpoint endpoint,
                                             Exchange& exchange);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_TRANSPORT_H_
