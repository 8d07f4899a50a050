// The Remote Execution API's cache services. Each message's fields are listed
// where it is written or read.
#include <algorithm>
#include <random>
#include <utility>

#include "cache/error.h"
#include "cache/remote/grpc_channel.h"
#include "cache/remote/transport.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

// gRPC's usual limit, which servers leave in place.
constexpr size_t kMaxMessageBytes = size_t{4} << 20;
// Ample for what a batch adds to each blob.
constexpr size_t kBlobOverheadBytes = 256;
constexpr size_t kStreamPartBytes = size_t{64} << 10;

std::string Method(const char* name) {
  return std::string("/build.bazel.remote.execution.v2.") + name;
}

std::string NewUuid() {
  std::random_device random;
  std::string bytes(16, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  std::string uuid = ToHex(bytes);
  uuid[12] = '4';  // Version and variant of a random UUID.
  uuid[16] = '8';
  for (const size_t position : {20, 16, 12, 8}) uuid.insert(position, "-");
  return uuid;
}

class GrpcTransport : public Transport {
 public:
  explicit GrpcTransport(Endpoint endpoint)
      : instance_(endpoint.url.path),
        channel_(std::move(endpoint), kMaxMessageBytes) {}

  // GetActionResultRequest: 1 instance_name, 2 action_digest.
  ByDigest GetActionResults(const std::vector<Digest>& actions) override {
    std::vector<std::string> requests;
    requests.reserve(actions.size());
    for (const Digest& action : actions) {
      requests.push_back(NewRequest().Bytes(2, Encode(action)).Take());
    }
    auto replies =
        channel_.Call(Method("ActionCache/GetActionResult"), requests);
    ByDigest results;
    for (size_t i = 0; i < actions.size(); ++i) {
      if (auto& reply = replies[i]) results[actions[i]] = std::move(*reply);
    }
    return results;
  }

  // UpdateActionResultRequest: 1 instance_name, 2 action_digest, 3 the result.
  void PutActionResults(const ByDigest& results) override {
    std::vector<std::string> requests;
    for (const auto& [action, result] : results) {
      requests.push_back(
          NewRequest().Bytes(2, Encode(action)).Bytes(3, result).Take());
    }
    Require("ActionCache/UpdateActionResult", requests);
  }

  // BatchReadBlobsRequest: 1 instance_name, 2 digests.
  // Its response: 1 responses {1 digest, 2 data, 3 status {1 code}}.
  ByDigest GetBlobs(const std::vector<Digest>& digests) override {
    const Plan plan = Divide(digests);
    std::vector<std::string> requests;
    requests.reserve(plan.batches.size());
    for (const auto& batch : plan.batches) requests.push_back(Listing(batch));
    ByDigest blobs;
    for (const std::string& reply :
         Require("ContentAddressableStorage/BatchReadBlobs", requests)) {
      for (const std::string_view encoded : MessageReader(reply).Repeated(1)) {
        const MessageReader blob(encoded);
        if (CheckGrpcStatus(blob.Message(3).Int(1))) {
          blobs[DecodeDigest(blob.Bytes(1))] = blob.Bytes(2);
        }
      }
    }
    for (const Digest& digest : plan.streamed) ReadStream(digest, blobs);
    return blobs;
  }

  // BatchUpdateBlobsRequest: 1 instance_name, 2 requests {1 digest, 2 data}.
  // Its response: 1 responses {1 digest, 2 status {1 code}}.
  void PutBlobs(const ByDigest& blobs) override {
    const Plan plan = Divide(FindMissing(blobs));
    std::vector<std::string> requests;
    for (const auto& batch : plan.batches) {
      MessageWriter request = NewRequest();
      for (const Digest& digest : batch) {
        request.Bytes(2, MessageWriter()
                             .Bytes(1, Encode(digest))
                             .Bytes(2, blobs.at(digest))
                             .Take());
      }
      requests.push_back(request.Take());
    }
    for (const std::string& reply :
         Require("ContentAddressableStorage/BatchUpdateBlobs", requests)) {
      for (const std::string_view blob : MessageReader(reply).Repeated(1)) {
        RequireFound(CheckGrpcStatus(MessageReader(blob).Message(2).Int(1)));
      }
    }
    for (const Digest& digest : plan.streamed) {
      WriteStream(digest, blobs.at(digest));
    }
  }

 private:
  struct Plan {
    std::vector<std::vector<Digest>> batches;
    std::vector<Digest> streamed;
  };

  static void RequireFound(bool found) {
    if (!found) throw Error("gRPC status NOT_FOUND, check the instance name");
  }

  MessageWriter NewRequest() const {
    MessageWriter request;
    request.Bytes(1, instance_);
    return request;
  }

  std::string Listing(const std::vector<Digest>& digests) const {
    MessageWriter request = NewRequest();
    for (const Digest& digest : digests) request.Bytes(2, Encode(digest));
    return request.Take();
  }

  // For methods that have no reason to say NOT_FOUND.
  std::vector<std::string> Require(const char* method,
                                   const std::vector<std::string>& requests) {
    std::vector<std::string> replies;
    for (auto& reply : channel_.Call(Method(method), requests)) {
      RequireFound(reply.has_value());
      replies.push_back(std::move(reply).value_or(""));
    }
    return replies;
  }

  // ServerCapabilities: 1 cache_capabilities {4 max_batch_total_size_bytes}.
  size_t BatchLimit() {
    const std::string reply =
        Require("Capabilities/GetCapabilities", {NewRequest().Take()})[0];
    const uint64_t stated = MessageReader(reply).Message(1).Int(4);
    const size_t ours = kMaxMessageBytes - 4096;
    return stated == 0 ? ours : std::min<size_t>(stated, ours);
  }

  Plan Divide(const std::vector<Digest>& digests) {
    Plan plan;
    if (digests.empty()) return plan;
    const size_t limit = BatchLimit();
    size_t room = 0;
    for (const Digest& digest : digests) {
      const size_t cost = digest.size + kBlobOverheadBytes;
      if (cost > limit) {
        plan.streamed.push_back(digest);
        continue;
      }
      if (cost > room) {
        plan.batches.emplace_back();
        room = limit;
      }
      plan.batches.back().push_back(digest);
      room -= cost;
    }
    return plan;
  }

  // FindMissingBlobsRequest: 1 instance_name, 2 blob_digests.
  // Its response: 2 missing_blob_digests.
  std::vector<Digest> FindMissing(const ByDigest& blobs) {
    std::vector<Digest> digests;
    for (const auto& blob : blobs) digests.push_back(blob.first);
    const std::string reply = Require(
        "ContentAddressableStorage/FindMissingBlobs", {Listing(digests)})[0];
    digests.clear();
    for (const std::string_view encoded : MessageReader(reply).Repeated(2)) {
      Digest digest = DecodeDigest(encoded);
      if (blobs.contains(digest)) digests.push_back(std::move(digest));
    }
    return digests;
  }

  std::string Resource(const std::string& kind, const Digest& digest) const {
    return (instance_.empty() ? "" : instance_ + "/") + kind + "/" +
           digest.hash + "/" + std::to_string(digest.size);
  }

  // ReadRequest: 1 resource_name. ReadResponse: 10 data.
  void ReadStream(const Digest& digest, ByDigest& blobs) {
    std::string blob;
    const bool found = channel_.Stream(
        "/google.bytestream.ByteStream/Read",
        {MessageWriter().Bytes(1, Resource("blobs", digest)).Take()},
        [&](std::string_view reply) {
          blob += MessageReader(reply).Bytes(10);
          if (blob.size() > digest.size) throw Damaged("a blob is too long");
        });
    if (found) blobs[digest] = std::move(blob);
  }

  // WriteRequest: 1 resource_name, 2 write_offset, 3 finish_write, 10 data.
  // WriteResponse: 1 committed_size, which is the whole size also when the
  // server ends the write early because it has the blob.
  void WriteStream(const Digest& digest, std::string_view blob) {
    const std::string name =
        Resource("uploads/" + NewUuid() + "/blobs", digest);
    std::vector<std::string> requests;
    for (size_t offset = 0; offset < blob.size(); offset += kStreamPartBytes) {
      requests.push_back(
          MessageWriter()
              .Bytes(1, name)
              .Int(2, offset)
              .Int(3, offset + kStreamPartBytes >= blob.size() ? 1 : 0)
              .Bytes(10, blob.substr(offset, kStreamPartBytes))
              .Take());
    }
    uint64_t committed = 0;
    RequireFound(channel_.Stream("/google.bytestream.ByteStream/Write",
                                 requests, [&](std::string_view reply) {
                                   committed = MessageReader(reply).Int(1);
                                 }));
    if (committed != digest.size) throw Error("an upload was cut short");
  }

  const std::string instance_;
  GrpcChannel channel_;
};

}  // namespace

std::unique_ptr<Transport> MakeGrpcTransport(Endpoint endpoint) {
  return std::make_unique<GrpcTransport>(std::move(endpoint));
}

}  // namespace ingot::cache
