// What clients and the daemon say to each other: a Greeting each way, then
// requests, each answered by one Reply unless its Operation says otherwise.
#ifndef INGOT_CACHE_PROTOCOL_H_
#define INGOT_CACHE_PROTOCOL_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cache/clock.h"
#include "cache/content.h"
#include "cache/json.h"
#include "cache/key.h"
#include "cache/settings.h"

namespace ingot::cache {

// Raise it when a message changes its meaning. Greeting must never change.
inline constexpr uint64_t kProtocolVersion = 2;

// The most keys in one request.
inline constexpr size_t kMaxBatchKeys = 256;

// How long a claim keeps others waiting; its holder may have been suspended.
inline constexpr std::chrono::seconds kClaimPatience(60);

struct Greeting {
  uint64_t version = kProtocolVersion;
  // From a client: it can start a daemon, so one of another version should
  // leave when it has no other client. From the daemon: it will.
  bool replace = false;
  // From the daemon: it is `ingot cache serve`, and never makes way.
  bool is_server = false;
  uint64_t process_id = 0;
};

enum class Operation : uint8_t {
  // `keys`, `remote`. One Reply for each key.
  kLookUp = 1,
  // One key that missed. The outcome is a hit, kBusy, or kMiss, which obliges
  // this connection to make it. The claim ends with its kPut, or with any
  // request but those two.
  kClaim = 2,
  // As kClaim, but waits where that says kBusy.
  kClaimOrWait = 3,
  // One key and its `value`.
  kPut = 4,
  // Begins to upload those of `keys` that `remote` says it lacks.
  kShare = 5,
  kStats = 6,
  // Sets the size limit to `max_bytes` unless that is zero, evicts, compacts.
  kCollect = 7,
  kVerify = 8,
  kClear = 9,
  // Gives uploads some seconds to finish. Answered when the store is closed.
  kStop = 10,
  // Begins to upload `keys`, over whatever `remote` has.
  kUpload = 11,
  // Waits for the uploads to `remote`, for as long as its settings allow.
  kAwaitUploads = 12,
  // Waits for all uploads. Fails if one has, since the last such request.
  kFlush = 13,
};

struct Request {
  Operation operation = Operation::kStats;
  std::vector<Key> keys = {};
  std::string value = {};
  RemoteSettings remote = {};
  uint64_t max_bytes = 0;
  Content content = Content::kKernel;  // Decides only what is counted.
};

enum class Outcome : uint8_t {
  kDone = 0,
  kFailed = 1,
  kMiss = 2,
  kBusy = 3,
  kLocalHit = 4,
  kRemoteHit = 5,
};

struct Reply {
  Outcome outcome = Outcome::kDone;
  std::string value = {};
  std::string message = {};  // The cause of kFailed; otherwise a warning.
  Figures figures = {};
};

std::string Encode(const Greeting& greeting);
std::string Encode(const RemoteSettings& remote);
std::string Encode(const Request& request);
std::string Encode(const Reply& reply);

// These throw Damaged.
Greeting DecodeGreeting(std::string_view frame);
Request DecodeRequest(std::string_view frame);
Reply DecodeReply(std::string_view frame);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_PROTOCOL_H_
