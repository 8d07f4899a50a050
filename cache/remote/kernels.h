// Kernels as entries of a Bazel cache.
//
// A kernel is the output "kernel" of an Action that no one runs, whose Command
// is `ingot-kernel 1 <key in hex>`. The output is the kernel's Zstandard frame,
// sealed with its key (see codec.h).
#ifndef INGOT_CACHE_REMOTE_KERNELS_H_
#define INGOT_CACHE_REMOTE_KERNELS_H_

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "cache/key.h"
#include "cache/remote/transport.h"

namespace ingot::cache {

using Kernels = std::map<Key, std::string>;

// About the most that one fetch or upload holds in memory.
inline constexpr size_t kMaxBatchBytes = size_t{256} << 20;

struct Fetched {
  Kernels kernels;
  size_t damaged = 0;  // Entries that failed a check, and so are left out.
};

// A kernel's name in the Store. The server's entries have other first letters.
inline std::string KernelName(const Key& key) {
  return 'k' + std::string(key.View());
}

// `exchange` is the transport's.
Fetched FetchKernels(Transport& transport, Exchange& exchange,
                     const std::vector<Key>& keys);

// Those of `keys` that the server has, with their blobs.
std::vector<Key> FindKernels(Transport& transport,
                             const std::vector<Key>& keys);

// Returns how many are usable now.
size_t UploadKernels(Transport& transport, const Kernels& kernels);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_KERNELS_H_
