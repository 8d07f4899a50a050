// Bazel's action cache and content-addressed blobs, kept in a Store.
#ifndef INGOT_CACHE_SERVER_BAZEL_CACHE_H_
#define INGOT_CACHE_SERVER_BAZEL_CACHE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "cache/reapi.h"
#include "cache/store.h"

namespace ingot::cache {

// ActionResults and the Trees they name are checked in memory.
inline constexpr uint64_t kMaxMetadataBytes = uint64_t{16} << 20;

// A path of the form [/instance]/(ac|cas)/<SHA-256>.
struct Resource {
  bool is_action = false;
  std::string hash;
};

// Instances are not kept apart: an action's hash covers all that it depends on.
std::optional<Resource> ParseResource(std::string_view path);

// Clients take it for granted that a cache has the empty blob.
bool IsEmptyBlob(const Resource& resource);

// Nothing for an ActionResult that names a blob that is gone: Bazel would take
// the hit, and fail when it came to need the blob. Counts as a use of them all.
std::optional<Store::Download> FindResource(Store& store,
                                            const Resource& resource);

// An upload that is stored only if it proves to be what its path says.
class CheckedUpload {
 public:
  CheckedUpload(Store& store, Resource resource);

  void Append(std::string_view bytes);

  // Throws Damaged if the upload is not valid, and Error if it is not stored.
  void Commit();

 private:
  const Resource resource_;
  Store::Upload upload_;
  Sha256 sha256_;
  std::string action_result_;
};

}  // namespace ingot::cache

#endif  // INGOT_CACHE_SERVER_BAZEL_CACHE_H_
