#include "cache/server/bazel_cache.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "cache/error.h"

namespace ingot::cache {
namespace {

std::string BlobName(const std::string& hash) { return 'b' + hash; }

std::string NameOf(const Resource& resource) {
  return resource.is_action ? 'a' + resource.hash : BlobName(resource.hash);
}

bool HasAll(Store& store, const std::vector<Digest>& blobs) {
  return std::ranges::all_of(blobs, [&](const Digest& blob) {
    return blob.size == 0 || store.Find(BlobName(blob.hash));
  });
}

bool HasTree(Store& store, const Digest& tree) {
  if (tree.size == 0) return true;
  const std::optional<Store::Download> found = store.Find(BlobName(tree.hash));
  if (!found) return false;
  if (found->size() > kMaxMetadataBytes) return true;
  const std::optional<std::string> encoded = found->Whole();
  return encoded && HasAll(store, FindFilesOfTree(*encoded));
}

bool IsComplete(Store& store, const Store::Download& action_result) {
  const std::optional<std::string> encoded = action_result.Whole();
  if (!encoded) return false;
  try {
    const References references = FindReferences(*encoded);
    return HasAll(store, references.files) &&
           std::ranges::all_of(references.trees, [&](const Digest& tree) {
             return HasTree(store, tree);
           });
  } catch (const Damaged&) {
    return false;  // What it calls a Tree is not one.
  }
}

}  // namespace

std::optional<Resource> ParseResource(std::string_view path) {
  const size_t name = path.rfind('/') + 1;
  const std::string_view folder = path.substr(0, name);
  const bool is_action = folder.ends_with("/ac/");
  if (!(is_action || folder.ends_with("/cas/")) ||
      !IsSha256(path.substr(name))) {
    return std::nullopt;
  }
  return Resource{.is_action = is_action,
                  .hash = std::string(path.substr(name))};
}

bool IsEmptyBlob(const Resource& resource) {
  static const Digest empty = DigestOf("");
  return !resource.is_action && resource.hash == empty.hash;
}

std::optional<Store::Download> FindResource(Store& store,
                                            const Resource& resource) {
  std::optional<Store::Download> found = store.Find(NameOf(resource));
  if (found && resource.is_action && !IsComplete(store, *found)) found.reset();
  return found;
}

CheckedUpload::CheckedUpload(Store& store, Resource resource)
    : resource_(std::move(resource)), upload_(store, NameOf(resource_)) {}

void CheckedUpload::Append(std::string_view bytes) {
  upload_.Append(bytes);
  if (resource_.is_action) {
    action_result_ += bytes;
  } else {
    sha256_.Update(bytes);
  }
}

void CheckedUpload::Commit() {
  if (!resource_.is_action) {
    if (sha256_.Finish() != resource_.hash) {
      throw Damaged("the body's SHA-256 is not the one in the path");
    }
    upload_.CommitUnlessPresent();
    return;
  }
  try {
    FindReferences(action_result_);
  } catch (const Damaged& error) {
    throw Damaged(std::string("the body is not an ActionResult: ") +
                  error.what());
  }
  upload_.CommitReplacing();
}

}  // namespace ingot::cache
