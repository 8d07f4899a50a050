#include "cache/remote/kernels.h"

#include <optional>
#include <utility>

#include "cache/codec.h"
#include "cache/error.h"
#include "cache/socket.h"

namespace ingot::cache {
namespace {

constexpr std::string_view kOutput = "kernel";

std::string CommandFor(const Key& key) {
  return EncodeCommand({"ingot-kernel", "1", key.Hex()}, kOutput);
}

// The blob of each key that has a usable ActionResult.
std::map<Key, Digest> FindBlobs(Transport& transport,
                                const std::vector<Key>& keys, size_t& damaged) {
  std::vector<Digest> actions;
  actions.reserve(keys.size());
  for (const Key& key : keys) {
    actions.push_back(DigestOf(EncodeAction(DigestOf(CommandFor(key)))));
  }
  const ByDigest results = transport.GetActionResults(actions);
  std::map<Key, Digest> blobs;
  size_t room = kMaxBatchBytes;
  for (size_t i = 0; i < keys.size(); ++i) {
    const auto result = results.find(actions[i]);
    if (result == results.end()) continue;
    try {
      const std::optional<Digest> blob = FindOutput(result->second, kOutput);
      if (!blob || blob->size > room) continue;
      room -= blob->size;
      blobs.emplace(keys[i], *blob);
    } catch (const Damaged&) {
      ++damaged;
    }
  }
  return blobs;
}

}  // namespace

Fetched FetchKernels(Transport& transport, const std::vector<Key>& keys) {
  Fetched fetched;
  const std::map<Key, Digest> named =
      FindBlobs(transport, keys, fetched.damaged);
  std::vector<Digest> digests;
  digests.reserve(named.size());
  for (const auto& entry : named) digests.push_back(entry.second);
  const ByDigest blobs = transport.GetBlobs(digests);

  size_t bytes = 0;
  for (const auto& [key, digest] : named) {
    const auto blob = blobs.find(digest);
    if (blob == blobs.end() || bytes > kMaxBatchBytes) continue;
    try {
      if (DigestOf(blob->second) != digest) throw Damaged("wrong digest");
      std::string kernel =
          Decompress(Unseal(key.View(), blob->second), kMaxKernelBytes);
      bytes += kernel.size();
      fetched.kernels.emplace(key, std::move(kernel));
    } catch (const Damaged&) {
      ++fetched.damaged;
    }
  }
  return fetched;
}

void UploadKernels(Transport& transport, const Kernels& kernels) {
  ByDigest blobs;
  const auto add = [&](std::string blob) {
    Digest digest = DigestOf(blob);
    blobs.emplace(digest, std::move(blob));
    return digest;
  };
  ByDigest results;
  for (const auto& [key, kernel] : kernels) {
    const Digest action = add(EncodeAction(add(CommandFor(key))));
    results[action] =
        EncodeActionResult(kOutput, add(Seal(key.View(), Compress(kernel))));
  }
  // In this order, so that no result names a blob that is not there yet.
  transport.PutBlobs(blobs);
  transport.PutActionResults(results);
}

}  // namespace ingot::cache
