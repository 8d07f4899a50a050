// The Remote Execution API's cache services.
#include <algorithm>
#include <random>
#include <utility>

#include "cache/decode.h"
#include "cache/error.h"
#include "cache/reapi.upb.h"
#include "cache/remote/grpc_channel.h"
#include "cache/remote/transport.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

using proto::Arena;
using proto::Repeated;
using proto::View;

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

// As CheckGrpcStatus. A server may leave out a status that is OK.
bool CheckStatus(const reapi_Status* status) {
  return status == nullptr || CheckGrpcStatus(reapi_Status_code(status));
}

class GrpcTransport : public Transport {
 public:
  explicit GrpcTransport(Endpoint endpoint)
      : instance_(endpoint.url.path),
        channel_(std::move(endpoint), kMaxMessageBytes) {}

  ByDigest GetActionResults(const std::vector<Digest>& actions) override {
    std::vector<std::string> requests;
    requests.reserve(actions.size());
    for (const Digest& action : actions) {
      requests.push_back(ActionRequest(action, ""));
    }
    auto replies =
        channel_.Call(Method("ActionCache/GetActionResult"), requests);
    ByDigest results;
    for (size_t i = 0; i < actions.size(); ++i) {
      if (auto& reply = replies[i]) results[actions[i]] = std::move(*reply);
    }
    return results;
  }

  void PutActionResults(const ByDigest& results) override {
    std::vector<std::string> requests;
    for (const auto& [action, result] : results) {
      requests.push_back(ActionRequest(action, result));
    }
    Require("ActionCache/UpdateActionResult", requests);
  }

  ByDigest GetBlobs(const std::vector<Digest>& digests) override {
    const Plan plan = Divide(digests);
    std::vector<std::string> requests;
    requests.reserve(plan.batches.size());
    for (const auto& batch : plan.batches) requests.push_back(Listing(batch));
    ByDigest blobs;
    for (const std::string& reply :
         Require("ContentAddressableStorage/BatchReadBlobs", requests)) {
      const Arena arena;
      const auto* batch =
          Decode(reapi_BatchReadBlobsResponse_parse, reply, arena);
      for (const auto* blob :
           Repeated(reapi_BatchReadBlobsResponse_responses, batch)) {
        if (CheckStatus(reapi_Blob_status(blob))) {
          blobs[ReadDigest(reapi_Blob_digest(blob))] =
              View(reapi_Blob_data(blob));
        }
      }
    }
    for (const Digest& digest : plan.streamed) ReadStream(digest, blobs);
    return blobs;
  }

  void PutBlobs(const ByDigest& blobs) override {
    const Plan plan = Divide(FindMissing(blobs));
    std::vector<std::string> requests;
    for (const auto& batch : plan.batches) {
      requests.push_back(UpdateRequest(batch, blobs));
    }
    for (const std::string& reply :
         Require("ContentAddressableStorage/BatchUpdateBlobs", requests)) {
      const Arena arena;
      const auto* batch =
          Decode(reapi_BatchUpdateBlobsResponse_parse, reply, arena);
      for (const auto* receipt :
           Repeated(reapi_BatchUpdateBlobsResponse_responses, batch)) {
        RequireFound(CheckStatus(reapi_Receipt_status(receipt)));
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

  std::string ActionRequest(const Digest& action,
                            std::string_view result) const {
    const Arena arena;
    reapi_ActionRequest* request = reapi_ActionRequest_new(arena);
    reapi_ActionRequest_set_instance_name(request, arena.Copy(instance_));
    SetDigest(reapi_ActionRequest_mutable_action_digest(request, arena), action,
              arena);
    reapi_ActionRequest_set_action_result(request, arena.Copy(result));
    return arena.Encode(reapi_ActionRequest_serialize, request);
  }

  std::string Listing(const std::vector<Digest>& digests) const {
    const Arena arena;
    reapi_DigestsRequest* request = reapi_DigestsRequest_new(arena);
    reapi_DigestsRequest_set_instance_name(request, arena.Copy(instance_));
    for (const Digest& digest : digests) {
      SetDigest(reapi_DigestsRequest_add_digests(request, arena), digest,
                arena);
    }
    return arena.Encode(reapi_DigestsRequest_serialize, request);
  }

  std::string UpdateRequest(const std::vector<Digest>& batch,
                            const ByDigest& blobs) const {
    const Arena arena;
    auto* request = reapi_BatchUpdateBlobsRequest_new(arena);
    reapi_BatchUpdateBlobsRequest_set_instance_name(request,
                                                    arena.Copy(instance_));
    for (const Digest& digest : batch) {
      auto* blob = reapi_BatchUpdateBlobsRequest_add_requests(request, arena);
      SetDigest(reapi_Blob_mutable_digest(blob, arena), digest, arena);
      reapi_Blob_set_data(blob, arena.Copy(blobs.at(digest)));
    }
    return arena.Encode(reapi_BatchUpdateBlobsRequest_serialize, request);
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

  size_t BatchLimit() {
    const Arena arena;
    auto* request = reapi_GetCapabilitiesRequest_new(arena);
    reapi_GetCapabilitiesRequest_set_instance_name(request,
                                                   arena.Copy(instance_));
    const std::string reply = Require(
        "Capabilities/GetCapabilities",
        {arena.Encode(reapi_GetCapabilitiesRequest_serialize, request)})[0];
    auto* server = Decode(reapi_ServerCapabilities_parse, reply, arena);
    const uint64_t stated = reapi_CacheCapabilities_max_batch_total_size_bytes(
        reapi_ServerCapabilities_mutable_cache_capabilities(server, arena));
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

  std::vector<Digest> FindMissing(const ByDigest& blobs) {
    std::vector<Digest> digests;
    for (const auto& blob : blobs) digests.push_back(blob.first);
    const std::string reply = Require(
        "ContentAddressableStorage/FindMissingBlobs", {Listing(digests)})[0];
    digests.clear();
    const Arena arena;
    for (const auto* missing :
         Repeated(reapi_FindMissingBlobsResponse_missing_blob_digests,
                  Decode(reapi_FindMissingBlobsResponse_parse, reply, arena))) {
      Digest digest = ReadDigest(missing);
      if (blobs.contains(digest)) digests.push_back(std::move(digest));
    }
    return digests;
  }

  std::string Resource(const std::string& kind, const Digest& digest) const {
    return (instance_.empty() ? "" : instance_ + "/") + kind + "/" +
           digest.hash + "/" + std::to_string(digest.size);
  }

  void ReadStream(const Digest& digest, ByDigest& blobs) {
    const Arena arena;
    reapi_ReadRequest* request = reapi_ReadRequest_new(arena);
    reapi_ReadRequest_set_resource_name(request,
                                        arena.Copy(Resource("blobs", digest)));
    std::string blob;
    const bool found =
        channel_.Stream("/google.bytestream.ByteStream/Read",
                        {arena.Encode(reapi_ReadRequest_serialize, request)},
                        [&](std::string_view reply) {
                          const Arena part;
                          blob += View(reapi_ReadResponse_data(
                              Decode(reapi_ReadResponse_parse, reply, part)));
                          if (blob.size() > digest.size)
                            throw Damaged("a blob is too long");
                        });
    if (found) blobs[digest] = std::move(blob);
  }

  void WriteStream(const Digest& digest, std::string_view blob) {
    const std::string name =
        Resource("uploads/" + NewUuid() + "/blobs", digest);
    std::vector<std::string> requests;
    for (size_t offset = 0; offset < blob.size(); offset += kStreamPartBytes) {
      const Arena arena;
      reapi_WriteRequest* request = reapi_WriteRequest_new(arena);
      reapi_WriteRequest_set_resource_name(request, arena.Copy(name));
      reapi_WriteRequest_set_write_offset(request, offset);
      reapi_WriteRequest_set_finish_write(
          request, offset + kStreamPartBytes >= blob.size());
      reapi_WriteRequest_set_data(
          request, arena.Copy(blob.substr(offset, kStreamPartBytes)));
      requests.push_back(arena.Encode(reapi_WriteRequest_serialize, request));
    }
    uint64_t committed = 0;
    const auto receive = [&](std::string_view reply) {
      const Arena arena;
      committed = reapi_WriteResponse_committed_size(
          Decode(reapi_WriteResponse_parse, reply, arena));
    };
    RequireFound(channel_.Stream("/google.bytestream.ByteStream/Write",
                                 requests, receive));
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
