// What Bazel's two cache protocols have in common.
#ifndef INGOT_CACHE_REMOTE_TRANSPORT_H_
#define INGOT_CACHE_REMOTE_TRANSPORT_H_

#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "cache/json.h"
#include "cache/posix.h"
#include "cache/reapi.h"
#include "cache/remote/url.h"

namespace ingot::cache {

// Blobs by their digests, or ActionResults by their Actions'.
using ByDigest = std::map<Digest, std::string>;

inline constexpr size_t kMaxActionResultBytes = size_t{64} << 10;

// One exchange with a server, on one thread. The requests of a call run side by
// side. What the server lacks is left out of a result, and nothing in one has
// been checked. Failures throw an Error that does not name the server.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual ByDigest GetActionResults(const std::vector<Digest>& actions) = 0;
  virtual ByDigest GetBlobs(const std::vector<Digest>& digests) = 0;
  virtual void PutBlobs(const ByDigest& blobs) = 0;
  virtual void PutActionResults(const ByDigest& results) = 0;
};

struct Endpoint {
  Url url;
  Headers headers;
  std::string ca_file;
  Clock::time_point deadline;  // Of the whole exchange.
};

std::unique_ptr<Transport> MakeHttpTransport(Endpoint endpoint);
std::unique_ptr<Transport> MakeGrpcTransport(Endpoint endpoint);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_TRANSPORT_H_
