// The parts of the Remote Execution API that both of Bazel's cache protocols
// carry.
#ifndef INGOT_CACHE_REAPI_H_
#define INGOT_CACHE_REAPI_H_

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

struct evp_md_ctx_st;
struct reapi_Digest;

namespace ingot::proto {
class Arena;
}  // namespace ingot::proto

namespace ingot::cache {

class Sha256 {
 public:
  Sha256();
  Sha256& Update(std::string_view bytes);
  // 64 lowercase hexadecimal digits. Call it once.
  std::string Finish();

 private:
  std::unique_ptr<evp_md_ctx_st, void (*)(evp_md_ctx_st*)> context_;
};

bool IsSha256(std::string_view text);

struct Digest {
  std::string hash;
  uint64_t size = 0;

  friend auto operator<=>(const Digest&, const Digest&) = default;
};

Digest DigestOf(std::string_view bytes);
void SetDigest(reapi_Digest* message, const Digest& digest,
               const proto::Arena& arena);

// A Command with one output, and an Action that runs it on no inputs.
std::string EncodeCommand(const std::vector<std::string>& arguments,
                          std::string_view output);
std::string EncodeAction(const Digest& command);
std::string EncodeActionResult(std::string_view output, const Digest& contents);

// The functions below throw Damaged.

// An absent message, which is null, is damaged too.
Digest ReadDigest(const reapi_Digest* message);

// The digest of one output file of an ActionResult, if it has that output.
std::optional<Digest> FindOutput(std::string_view action_result,
                                 std::string_view output);

// The blobs that an ActionResult names.
struct References {
  std::vector<Digest> files;  // With standard output and standard error.
  std::vector<Digest> trees;
};
References FindReferences(std::string_view action_result);
std::vector<Digest> FindFilesOfTree(std::string_view tree);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REAPI_H_
