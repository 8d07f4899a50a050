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

// A server may leave out a status that is OK.
GrpcReply StatusOf(const reapi_Status* status) {
  return {.status = status == nullptr ? 0 : reapi_Status_code(status)};
}

class GrpcTransport : public Transport {
 public:
  GrpcTransport(Endpoint endpoint, Exchange& exchange)
      : instance_(endpoint.url.path),
        exchange_(exchange),
        channel_(std::move(endpoint), exchange, kMaxMessageBytes) {}

  ByDigest GetActionResults(const Digests& actions) override {
    std::vector<std::string> requests;
    for (const Digest& action : actions) {
      requests.push_back(ActionRequest(action, ""));
    }
    auto action = actions.begin();
    ByDigest results;
    for (GrpcReply& reply :
         channel_.Call(Method("ActionCache/GetActionResult"), requests)) {
      if (reply.IsOk()) results[*action] = std::move(reply.message);
      ++action;
    }
    return results;
  }

  Digests PutActionResults(const ByDigest& results) override {
    std::vector<std::string> requests;
    for (const auto& [action, result] : results) {
      requests.push_back(ActionRequest(action, result));
    }
    auto result = results.begin();
    Digests stored;
    for (const GrpcReply& reply :
         Require("ActionCache/UpdateActionResult", requests)) {
      if (reply.IsOk()) stored.insert(result->first);
      ++result;
    }
    return stored;
  }

  ByDigest GetBlobs(const Digests& digests) override {
    const Plan plan = Divide(digests);
    ByDigest blobs;
    InBatches(plan.batches, [&](const Batches& batches, Statuses& statuses) {
      ReadBatches(batches, blobs, statuses);
    });
    for (const Digest& digest : plan.streamed) ReadStream(digest, blobs);
    return blobs;
  }

  Digests FindBlobs(const Digests& digests) override {
    if (digests.empty()) return {};
    const GrpcReply reply = Require(
        "ContentAddressableStorage/FindMissingBlobs", {Listing(digests)})[0];
    if (!reply.IsOk()) return {};
    Digests found = digests;
    const Arena arena;
    for (const auto* missing :
         Repeated(reapi_FindMissingBlobsResponse_missing_blob_digests,
                  Decode(reapi_FindMissingBlobsResponse_parse, reply.message,
                         arena))) {
      found.erase(ReadDigest(missing));
    }
    return found;
  }

  Digests PutBlobs(const ByDigest& blobs) override {
    Digests missing;
    for (const auto& blob : blobs) missing.insert(blob.first);
    Digests stored = FindBlobs(missing);
    for (const Digest& digest : stored) missing.erase(digest);
    const Plan plan = Divide(missing);
    InBatches(plan.batches, [&](const Batches& batches, Statuses& statuses) {
      WriteBatches(batches, blobs, stored, statuses);
    });
    for (const Digest& digest : plan.streamed) {
      if (WriteStream(digest, blobs.at(digest))) stored.insert(digest);
    }
    return stored;
  }

 private:
  using Batches = std::vector<Digests>;
  using Statuses = std::map<Digest, GrpcReply>;

  struct Plan {
    Batches batches;
    Digests streamed;
  };

  // A batch that succeeds has a status for each blob. Repeats `send` for the
  // blobs whose status is a passing one.
  void InBatches(Batches batches,
                 const std::function<void(const Batches&, Statuses&)>& send) {
    for (uint64_t failures = 1; !batches.empty(); ++failures) {
      Statuses statuses;
      send(batches, statuses);
      std::string cause;
      for (Digests& batch : batches) {
        std::erase_if(batch, [&](const Digest& digest) {
          const auto found = statuses.find(digest);
          if (found == statuses.end()) return true;
          const GrpcReply& reply = found->second;
          if (reply.IsPassing()) {
            cause = reply.Cause();
          } else {
            reply.ReportTo(exchange_);
          }
          return !reply.IsPassing();
        });
      }
      std::erase(batches, Digests());
      if (!batches.empty() && !exchange_.AwaitRetry(failures, cause)) return;
    }
  }

  void ReadBatches(const Batches& batches, ByDigest& blobs,
                   Statuses& statuses) {
    std::vector<std::string> requests;
    for (const Digests& batch : batches) requests.push_back(Listing(batch));
    for (const GrpcReply& reply :
         Require("ContentAddressableStorage/BatchReadBlobs", requests)) {
      if (!reply.IsOk()) continue;
      const Arena arena;
      for (const auto* blob :
           Repeated(reapi_BatchReadBlobsResponse_responses,
                    Decode(reapi_BatchReadBlobsResponse_parse, reply.message,
                           arena))) {
        const Digest digest = ReadDigest(reapi_Blob_digest(blob));
        statuses[digest] = StatusOf(reapi_Blob_status(blob));
        if (statuses[digest].IsOk())
          blobs[digest] = View(reapi_Blob_data(blob));
      }
    }
  }

  void WriteBatches(const Batches& batches, const ByDigest& blobs,
                    Digests& stored, Statuses& statuses) {
    std::vector<std::string> requests;
    for (const Digests& batch : batches)
      requests.push_back(UpdateRequest(batch, blobs));
    const std::vector<GrpcReply> replies =
        Require("ContentAddressableStorage/BatchUpdateBlobs", requests);
    for (size_t i = 0; i < replies.size(); ++i) {
      if (!replies[i].IsOk()) continue;
      stored.insert(batches[i].begin(), batches[i].end());
      const Arena arena;
      for (const auto* receipt :
           Repeated(reapi_BatchUpdateBlobsResponse_responses,
                    Decode(reapi_BatchUpdateBlobsResponse_parse,
                           replies[i].message, arena))) {
        const GrpcReply status = StatusOf(reapi_Receipt_status(receipt));
        if (status.IsOk()) continue;
        RequireFound(status);
        const Digest digest = ReadDigest(reapi_Receipt_digest(receipt));
        stored.erase(digest);
        statuses[digest] = status;
      }
    }
  }

  void RequireFound(const GrpcReply& reply) {
    if (reply.IsNotFound())
      exchange_.Fail(reply.Cause() + ", check the instance name");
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

  std::string Listing(const Digests& digests) const {
    const Arena arena;
    reapi_DigestsRequest* request = reapi_DigestsRequest_new(arena);
    reapi_DigestsRequest_set_instance_name(request, arena.Copy(instance_));
    for (const Digest& digest : digests) {
      SetDigest(reapi_DigestsRequest_add_digests(request, arena), digest,
                arena);
    }
    return arena.Encode(reapi_DigestsRequest_serialize, request);
  }

  std::string UpdateRequest(const Digests& batch, const ByDigest& blobs) const {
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
  std::vector<GrpcReply> Require(const char* method,
                                 const std::vector<std::string>& requests) {
    std::vector<GrpcReply> replies = channel_.Call(Method(method), requests);
    for (const GrpcReply& reply : replies) RequireFound(reply);
    return replies;
  }

  // Zero if the server did not answer.
  size_t AskBatchLimit() {
    const Arena arena;
    auto* request = reapi_GetCapabilitiesRequest_new(arena);
    reapi_GetCapabilitiesRequest_set_instance_name(request,
                                                   arena.Copy(instance_));
    const GrpcReply reply = Require(
        "Capabilities/GetCapabilities",
        {arena.Encode(reapi_GetCapabilitiesRequest_serialize, request)})[0];
    if (!reply.IsOk()) return 0;
    auto* server = Decode(reapi_ServerCapabilities_parse, reply.message, arena);
    const uint64_t stated = reapi_CacheCapabilities_max_batch_total_size_bytes(
        reapi_ServerCapabilities_mutable_cache_capabilities(server, arena));
    const size_t ours = kMaxMessageBytes - 4096;
    return stated == 0 ? ours : std::min<size_t>(stated, ours);
  }

  Plan Divide(const Digests& digests) {
    Plan plan;
    if (batch_limit_ == 0 && !digests.empty()) batch_limit_ = AskBatchLimit();
    if (batch_limit_ == 0) return plan;
    size_t room = 0;
    for (const Digest& digest : digests) {
      const size_t cost = digest.size + kBlobOverheadBytes;
      if (cost > batch_limit_) {
        plan.streamed.insert(digest);
        continue;
      }
      if (cost > room) {
        plan.batches.emplace_back();
        room = batch_limit_;
      }
      plan.batches.back().insert(digest);
      room -= cost;
    }
    return plan;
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
    const auto gather = [&](std::string_view reply, std::string& blob) {
      const Arena part;
      blob += View(reapi_ReadResponse_data(
          Decode(reapi_ReadResponse_parse, reply, part)));
      if (blob.size() > digest.size) throw Damaged("a blob is too long");
    };
    GrpcReply reply = channel_.Stream(
        "/google.bytestream.ByteStream/Read",
        {arena.Encode(reapi_ReadRequest_serialize, request)}, gather);
    if (reply.IsOk()) blobs[digest] = std::move(reply.message);
  }

  bool WriteStream(const Digest& digest, std::string_view blob) {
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
    const GrpcReply reply = channel_.Stream(
        "/google.bytestream.ByteStream/Write", requests,
        [](std::string_view part, std::string& last) { last = part; });
    RequireFound(reply);
    if (!reply.IsOk()) return false;
    const Arena arena;
    const bool whole =
        digest.size == reapi_WriteResponse_committed_size(Decode(
                           reapi_WriteResponse_parse, reply.message, arena));
    if (!whole) exchange_.Fail("an upload was cut short");
    return whole;
  }

  const std::string instance_;
  Exchange& exchange_;
  GrpcChannel channel_;
  size_t batch_limit_ = 0;
};

}  // namespace

std::unique_ptr<Transport> MakeGrpcTransport(Endpoint endpoint,
                                             Exchange& exchange) {
  return std::make_unique<GrpcTransport>(std::move(endpoint), exchange);
}

}  // namespace ingot::cache
