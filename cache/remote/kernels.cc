#include "cache/remote/kernels.h"

#include <array>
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

Digest ActionFor(const Key& key) {
  return DigestOf(EncodeAction(DigestOf(CommandFor(key))));
}

// The blob of each key that has a usable ActionResult.
std::map<Key, Digest> NameBlobs(Transport& transport,
                                const std::vector<Key>& keys, size_t& damaged) {
  Digests actions;
  for (const Key& key : keys) actions.insert(ActionFor(key));
  const ByDigest results = transport.GetActionResults(actions);
  std::map<Key, Digest> blobs;
  for (const Key& key : keys) {
    const auto result = results.find(ActionFor(key));
    if (result == results.end()) continue;
    try {
      if (auto blob = FindOutput(result->second, kOutput))
        blobs.emplace(key, std::move(*blob));
    } catch (const Damaged&) {
      ++damaged;
    }
  }
  return blobs;
}

}  // namespace

Fetched FetchKernels(Transport& transport, Exchange& exchange,
                     const std::vector<Key>& keys) {
  Fetched fetched;
  // One look-up that hangs must leave time to download what the others found.
  exchange.Reserve(0.4);
  const std::map<Key, Digest> named =
      NameBlobs(transport, keys, fetched.damaged);
  exchange.Reserve(0);
  Digests digests;
  size_t room = kMaxBatchBytes;
  for (const auto& [key, digest] : named) {
    if (digest.size > room) continue;
    room -= digest.size;
    digests.insert(digest);
  }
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

std::vector<Key> FindKernels(Transport& transport,
                             const std::vector<Key>& keys) {
  size_t damaged = 0;
  const std::map<Key, Digest> named = NameBlobs(transport, keys, damaged);
  Digests digests;
  for (const auto& entry : named) digests.insert(entry.second);
  const Digests present = transport.FindBlobs(digests);
  std::vector<Key> found;
  for (const auto& [key, digest] : named) {
    if (present.contains(digest)) found.push_back(key);
  }
  return found;
}

size_t UploadKernels(Transport& transport, const Kernels& kernels) {
  ByDigest blobs;
  const auto add = [&](std::string blob) {
    Digest digest = DigestOf(blob);
    blobs.emplace(digest, std::move(blob));
    return digest;
  };
  std::vector<std::array<Digest, 3>> entries;
  for (const auto& [key, kernel] : kernels) {
    const Digest command = add(CommandFor(key));
    entries.push_back({command, add(EncodeAction(command)),
                       add(Seal(key.View(), Compress(kernel)))});
  }
  // In this order, so that no result names a blob that is not there.
  const Digests stored = transport.PutBlobs(blobs);
  ByDigest results;
  for (const auto& [command, action, output] : entries) {
    if (stored.contains(command) && stored.contains(action) &&
        stored.contains(output)) {
      results[action] = EncodeActionResult(kOutput, output);
    }
  }
  return transport.PutActionResults(results).size();
}

}  // namespace ingot::cache
