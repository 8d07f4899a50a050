// A strict little gRPC cache in memory, for what the default tests need of one.
// peers_test.py checks the same client against a real server.
//
//   fake_grpc_cache MODE ADDRESS [CERTIFICATE KEY]
//
// MODE is "normal", "flaky", "ends-writes-early", "garbage", "stall" or
// "checks-clients", which wants a certificate that CERTIFICATE has signed. The
// instance is "team/main", and the header "x-api-key: sesame" is required.
// Prints its port.
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <unistd.h>

#include <cstdio>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "cache/decode.h"
#include "cache/posix.h"
#include "cache/reapi.h"
#include "cache/reapi.upb.h"

namespace ingot::cache {
namespace {

using proto::Repeated;
using proto::View;

constexpr size_t kBatchLimit = 100000;
constexpr std::string_view kInstance = "team/main";

// Calls are served one at a time, from start to end.
class Call {
 public:
  Call(grpc::AsyncGenericService& service, grpc::ServerCompletionQueue& queue)
      : queue_(queue) {
    service.RequestCall(&context_, &stream_, &queue, &queue, this);
    Await();
  }

  const std::string& method() const { return context_.method(); }

  bool Is(const char* method) const {
    return context_.method().ends_with(std::string("/") + method);
  }

  bool IsAuthorized() const {
    const auto key = context_.client_metadata().find("x-api-key");
    return key != context_.client_metadata().end() && key->second == "sesame";
  }

  std::string Read() {
    grpc::ByteBuffer buffer;
    grpc::Slice slice;
    stream_.Read(&buffer, this);
    if (!Await() || !buffer.DumpToSingleSlice(&slice).ok()) return "";
    return {slice.begin(), slice.end()};
  }

  grpc::StatusCode Write(const std::string& message) {
    const grpc::Slice slice(message);
    stream_.Write(grpc::ByteBuffer(&slice, 1), this);
    return Await() ? grpc::OK : grpc::CANCELLED;
  }

  void Finish(grpc::StatusCode code) {
    stream_.Finish({code, ""}, this);
    Await();
  }

 private:
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return queue_.Next(&tag, &ok) && ok;
  }

  grpc::ServerCompletionQueue& queue_;
  grpc::GenericServerContext context_;
  grpc::GenericServerAsyncReaderWriter stream_{&context_};
};

class FakeCache {
 public:
  explicit FakeCache(std::string mode) : mode_(std::move(mode)) {}

  grpc::StatusCode Answer(Call& call) {
    if (!call.IsAuthorized()) return grpc::UNAUTHENTICATED;
    if (mode_ == "stall") pause();
    const std::string encoded = call.Read();
    if (mode_ == "garbage") return call.Write("\xff\xff garbage");
    if (FailsOnce(call.method())) return grpc::UNAVAILABLE;
    // Every request starts with the instance's name, or a resource's.
    const std::string_view name = View(reapi_ReadRequest_resource_name(
        Decode(reapi_ReadRequest_parse, encoded, arena_)));
    if (!name.starts_with(kInstance)) return grpc::INVALID_ARGUMENT;
    if (call.Is("Read")) return ReadStream(call, DigestInName(name));
    if (call.Is("Write")) return WriteStream(call, DigestInName(name), encoded);
    if (call.Is("GetCapabilities")) return GiveCapabilities(call);
    if (call.Is("FindMissingBlobs")) return FindMissing(call, encoded);
    if (call.Is("BatchReadBlobs")) return ReadBatch(call, encoded);
    if (call.Is("BatchUpdateBlobs")) return UpdateBatch(call, encoded);
    const auto* request = Decode(reapi_ActionRequest_parse, encoded, arena_);
    const Digest action =
        ReadDigest(reapi_ActionRequest_action_digest(request));
    if (call.Is("UpdateActionResult")) {
      if (!blobs_.contains(action)) return grpc::FAILED_PRECONDITION;
      results_[action] = View(reapi_ActionRequest_action_result(request));
    }
    const auto found = results_.find(action);
    return found == results_.end() ? grpc::NOT_FOUND
                                   : call.Write(found->second);
  }

 private:
  bool FailsOnce(const std::string& what) {
    return mode_ == "flaky" && failed_.insert(what).second;
  }

  grpc::StatusCode GiveCapabilities(Call& call) {
    auto* reply = reapi_ServerCapabilities_new(arena_);
    reapi_CacheCapabilities_set_max_batch_total_size_bytes(
        reapi_ServerCapabilities_mutable_cache_capabilities(reply, arena_),
        kBatchLimit);
    return call.Write(arena_.Encode(reapi_ServerCapabilities_serialize, reply));
  }

  std::vector<Digest> Listed(const std::string& encoded) {
    const auto* request = Decode(reapi_DigestsRequest_parse, encoded, arena_);
    std::vector<Digest> digests;
    for (const auto* digest : Repeated(reapi_DigestsRequest_digests, request)) {
      digests.push_back(ReadDigest(digest));
    }
    return digests;
  }

  grpc::StatusCode FindMissing(Call& call, const std::string& encoded) {
    auto* reply = reapi_FindMissingBlobsResponse_new(arena_);
    for (const Digest& digest : Listed(encoded)) {
      if (blobs_.contains(digest)) continue;
      SetDigest(reapi_FindMissingBlobsResponse_add_missing_blob_digests(reply,
                                                                        arena_),
                digest, arena_);
    }
    return call.Write(
        arena_.Encode(reapi_FindMissingBlobsResponse_serialize, reply));
  }

  grpc::StatusCode ReadBatch(Call& call, const std::string& encoded) {
    auto* reply = reapi_BatchReadBlobsResponse_new(arena_);
    size_t bytes = 0;
    for (const Digest& digest : Listed(encoded)) {
      auto* blob = reapi_BatchReadBlobsResponse_add_responses(reply, arena_);
      SetDigest(reapi_Blob_mutable_digest(blob, arena_), digest, arena_);
      if (FailsOnce("a blob's read")) {
        reapi_Status_set_code(reapi_Blob_mutable_status(blob, arena_),
                              grpc::ABORTED);
        continue;
      }
      reapi_Blob_set_data(blob, arena_.Copy(blobs_.at(digest)));
      bytes += blobs_.at(digest).size();
    }
    if (bytes > kBatchLimit) return grpc::INVALID_ARGUMENT;
    return call.Write(
        arena_.Encode(reapi_BatchReadBlobsResponse_serialize, reply));
  }

  grpc::StatusCode UpdateBatch(Call& call, const std::string& encoded) {
    auto* reply = reapi_BatchUpdateBlobsResponse_new(arena_);
    size_t bytes = 0;
    for (const auto* blob : Repeated(
             reapi_BatchUpdateBlobsRequest_requests,
             Decode(reapi_BatchUpdateBlobsRequest_parse, encoded, arena_))) {
      const std::string_view data = View(reapi_Blob_data(blob));
      auto* receipt =
          reapi_BatchUpdateBlobsResponse_add_responses(reply, arena_);
      SetDigest(reapi_Receipt_mutable_digest(receipt, arena_), DigestOf(data),
                arena_);
      if (FailsOnce("a blob's write")) {
        reapi_Status_set_code(reapi_Receipt_mutable_status(receipt, arena_),
                              grpc::ABORTED);
        continue;
      }
      blobs_[DigestOf(data)] = data;
      bytes += data.size();
    }
    if (bytes > kBatchLimit) return grpc::INVALID_ARGUMENT;
    return call.Write(
        arena_.Encode(reapi_BatchUpdateBlobsResponse_serialize, reply));
  }

  static Digest DigestInName(std::string_view name) {
    const std::string rest(name.substr(name.find("/blobs/") + 7));
    return {.hash = rest.substr(0, 64), .size = std::stoul(rest.substr(65))};
  }

  grpc::StatusCode ReadStream(Call& call, const Digest& digest) {
    const std::string& blob = blobs_.at(digest);
    reapi_ReadResponse* reply = reapi_ReadResponse_new(arena_);
    for (size_t at = 0; at < blob.size(); at += kBatchLimit) {
      reapi_ReadResponse_set_data(reply,
                                  arena_.Copy(blob.substr(at, kBatchLimit)));
      call.Write(arena_.Encode(reapi_ReadResponse_serialize, reply));
    }
    return grpc::OK;
  }

  grpc::StatusCode WriteStream(Call& call, const Digest& digest,
                               std::string encoded) {
    std::string& blob = blobs_[digest];
    while (mode_ != "ends-writes-early") {
      const auto* request = Decode(reapi_WriteRequest_parse, encoded, arena_);
      if (reapi_WriteRequest_write_offset(request) != blob.size()) {
        return grpc::INVALID_ARGUMENT;
      }
      blob += View(reapi_WriteRequest_data(request));
      if (reapi_WriteRequest_finish_write(request)) break;
      encoded = call.Read();
    }
    reapi_WriteResponse* reply = reapi_WriteResponse_new(arena_);
    reapi_WriteResponse_set_committed_size(reply, digest.size);
    return call.Write(arena_.Encode(reapi_WriteResponse_serialize, reply));
  }

  const proto::Arena arena_;
  const std::string mode_;
  std::set<std::string> failed_;
  std::map<Digest, std::string> results_;
  std::map<Digest, std::string> blobs_;
};

void Serve(const std::vector<std::string>& arguments) {
  auto credentials = grpc::InsecureServerCredentials();
  if (arguments.size() == 4) {
    grpc::SslServerCredentialsOptions tls;
    tls.pem_key_cert_pairs.push_back(
        {ReadSmallFile(arguments[3]), ReadSmallFile(arguments[2])});
    if (arguments[0] == "checks-clients") {
      tls.pem_root_certs = ReadSmallFile(arguments[2]);
      tls.client_certificate_request =
          GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY;
    }
    credentials = grpc::SslServerCredentials(tls);
  }
  grpc::AsyncGenericService service;
  grpc::ServerBuilder builder;
  int port = 0;
  builder.AddListeningPort(arguments.at(1), credentials, &port);
  builder.RegisterAsyncGenericService(&service);
  const auto queue = builder.AddCompletionQueue();
  const auto server = builder.BuildAndStart();
  std::printf("%d\n", port);
  std::fflush(stdout);
  for (FakeCache cache(arguments.at(0));;) {
    Call call(service, *queue);
    call.Finish(cache.Answer(call));
  }
}

}  // namespace
}  // namespace ingot::cache

int main(int argc, char** argv) {
  ingot::cache::Serve({argv + 1, argv + argc});
}
