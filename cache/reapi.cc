#include "cache/reapi.h"

#include <openssl/evp.h>

#include <algorithm>

#include "cache/decode.h"
#include "cache/error.h"
#include "cache/reapi.upb.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

using proto::Arena;
using proto::Repeated;
using proto::View;

constexpr size_t kSha256Bytes = 32;

// Some clients send an empty message for a digest that they do not have.
void AddIfSet(const reapi_Digest* message, std::vector<Digest>& digests) {
  if (message != nullptr && (reapi_Digest_hash(message).size > 0 ||
                             reapi_Digest_size_bytes(message) > 0)) {
    digests.push_back(ReadDigest(message));
  }
}

}  // namespace

Sha256::Sha256() : context_(EVP_MD_CTX_new(), EVP_MD_CTX_free) {
  if (EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) {
    throw Error("OpenSSL has no SHA-256");
  }
}

Sha256& Sha256::Update(std::string_view bytes) {
  EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size());
  return *this;
}

std::string Sha256::Finish() {
  std::string hash(kSha256Bytes, '\0');
  EVP_DigestFinal_ex(context_.get(),
                     reinterpret_cast<unsigned char*>(hash.data()), nullptr);
  return ToHex(hash);
}

bool IsSha256(std::string_view text) {
  return text.size() == 2 * kSha256Bytes &&
         std::ranges::all_of(text, [](char digit) {
           return (digit >= '0' && digit <= '9') ||
                  (digit >= 'a' && digit <= 'f');
         });
}

Digest DigestOf(std::string_view bytes) {
  return {.hash = Sha256().Update(bytes).Finish(), .size = bytes.size()};
}

void SetDigest(reapi_Digest* message, const Digest& digest,
               const Arena& arena) {
  reapi_Digest_set_hash(message, arena.Copy(digest.hash));
  reapi_Digest_set_size_bytes(message, digest.size);
}

Digest ReadDigest(const reapi_Digest* message) {
  if (message == nullptr || !IsSha256(View(reapi_Digest_hash(message)))) {
    throw Damaged("a digest is not SHA-256");
  }
  return {.hash = std::string(View(reapi_Digest_hash(message))),
          .size = reapi_Digest_size_bytes(message)};
}

std::string EncodeCommand(const std::vector<std::string>& arguments,
                          std::string_view output) {
  const Arena arena;
  reapi_Command* command = reapi_Command_new(arena);
  for (const std::string& argument : arguments) {
    reapi_Command_add_arguments(command, arena.Copy(argument), arena);
  }
  reapi_Command_add_output_paths(command, arena.Copy(output), arena);
  return arena.Encode(reapi_Command_serialize, command);
}

std::string EncodeAction(const Digest& command) {
  const Arena arena;
  reapi_Action* action = reapi_Action_new(arena);
  SetDigest(reapi_Action_mutable_command_digest(action, arena), command, arena);
  SetDigest(reapi_Action_mutable_input_root_digest(action, arena), DigestOf(""),
            arena);
  return arena.Encode(reapi_Action_serialize, action);
}

std::string EncodeActionResult(std::string_view output,
                               const Digest& contents) {
  const Arena arena;
  reapi_ActionResult* result = reapi_ActionResult_new(arena);
  reapi_OutputFile* file = reapi_ActionResult_add_output_files(result, arena);
  reapi_OutputFile_set_path(file, arena.Copy(output));
  SetDigest(reapi_OutputFile_mutable_digest(file, arena), contents, arena);
  return arena.Encode(reapi_ActionResult_serialize, result);
}

std::optional<Digest> FindOutput(std::string_view action_result,
                                 std::string_view output) {
  const Arena arena;
  const auto* result = Decode(reapi_ActionResult_parse, action_result, arena);
  if (reapi_ActionResult_exit_code(result) != 0) return std::nullopt;
  for (const auto* file : Repeated(reapi_ActionResult_output_files, result)) {
    if (View(reapi_OutputFile_path(file)) == output) {
      return ReadDigest(reapi_OutputFile_digest(file));
    }
  }
  return std::nullopt;
}

References FindReferences(std::string_view action_result) {
  const Arena arena;
  const auto* result = Decode(reapi_ActionResult_parse, action_result, arena);
  References references;
  for (const auto* file : Repeated(reapi_ActionResult_output_files, result)) {
    references.files.push_back(ReadDigest(reapi_OutputFile_digest(file)));
  }
  AddIfSet(reapi_ActionResult_stdout_digest(result), references.files);
  AddIfSet(reapi_ActionResult_stderr_digest(result), references.files);
  for (const auto* folder :
       Repeated(reapi_ActionResult_output_directories, result)) {
    AddIfSet(reapi_OutputDirectory_tree_digest(folder), references.trees);
  }
  return references;
}

std::vector<Digest> FindFilesOfTree(std::string_view tree) {
  const Arena arena;
  auto* message = Decode(reapi_Tree_parse, tree, arena);
  std::vector<Digest> files;
  const auto add = [&](const reapi_Directory* folder) {
    for (const auto* file : Repeated(reapi_Directory_files, folder)) {
      files.push_back(ReadDigest(reapi_FileNode_digest(file)));
    }
  };
  add(reapi_Tree_mutable_root(message, arena));
  std::ranges::for_each(Repeated(reapi_Tree_children, message), add);
  return files;
}

}  // namespace ingot::cache
