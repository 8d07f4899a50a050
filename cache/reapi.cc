#include "cache/reapi.h"

#include <openssl/evp.h>

#include <algorithm>

#include "cache/error.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

constexpr size_t kSha256Bytes = 32;

// ActionResult.
constexpr int kOutputFiles = 2;
constexpr int kOutputDirectories = 3;
constexpr int kExitCode = 4;
constexpr int kStdoutDigest = 6;
constexpr int kStderrDigest = 8;
// OutputFile and FileNode.
constexpr int kFilePath = 1;
constexpr int kFileDigest = 2;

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

std::string Encode(const Digest& digest) {
  return MessageWriter().Bytes(1, digest.hash).Int(2, digest.size).Take();
}

Digest DecodeDigest(std::string_view encoded) {
  const MessageReader message(encoded);
  if (!IsSha256(message.Bytes(1))) throw Damaged("a digest is not SHA-256");
  return {.hash = std::string(message.Bytes(1)), .size = message.Int(2)};
}

std::string EncodeCommand(const std::vector<std::string>& arguments,
                          std::string_view output) {
  constexpr int kArguments = 1;
  constexpr int kOutputPaths = 7;
  MessageWriter command;
  for (const std::string& argument : arguments) {
    command.Bytes(kArguments, argument);
  }
  return command.Bytes(kOutputPaths, output).Take();
}

std::string EncodeAction(const Digest& command) {
  constexpr int kCommandDigest = 1;
  constexpr int kInputRootDigest = 2;
  return MessageWriter()
      .Bytes(kCommandDigest, Encode(command))
      .Bytes(kInputRootDigest, Encode(DigestOf("")))
      .Take();
}

std::string EncodeActionResult(std::string_view output,
                               const Digest& contents) {
  const std::string file = MessageWriter()
                               .Bytes(kFilePath, output)
                               .Bytes(kFileDigest, Encode(contents))
                               .Take();
  return MessageWriter().Bytes(kOutputFiles, file).Take();
}

std::optional<Digest> FindOutput(std::string_view action_result,
                                 std::string_view output) {
  const MessageReader result(action_result);
  if (result.Int(kExitCode) != 0) return std::nullopt;
  for (const std::string_view encoded : result.Repeated(kOutputFiles)) {
    const MessageReader file(encoded);
    if (file.Bytes(kFilePath) == output) {
      return DecodeDigest(file.Bytes(kFileDigest));
    }
  }
  return std::nullopt;
}

References FindReferences(std::string_view action_result) {
  constexpr int kTreeDigest = 3;
  const MessageReader result(action_result);
  References references;
  for (const std::string_view file : result.Repeated(kOutputFiles)) {
    references.files.push_back(
        DecodeDigest(MessageReader(file).Bytes(kFileDigest)));
  }
  for (const int stream : {kStdoutDigest, kStderrDigest}) {
    if (result.Bytes(stream).empty()) continue;
    references.files.push_back(DecodeDigest(result.Bytes(stream)));
  }
  for (const std::string_view folder : result.Repeated(kOutputDirectories)) {
    const std::string_view tree = MessageReader(folder).Bytes(kTreeDigest);
    if (!tree.empty()) references.trees.push_back(DecodeDigest(tree));
  }
  return references;
}

std::vector<Digest> FindFilesOfTree(std::string_view tree) {
  constexpr int kRoot = 1;
  constexpr int kChildren = 2;
  constexpr int kDirectoryFiles = 1;
  std::vector<Digest> files;
  for (const int field : {kRoot, kChildren}) {
    for (const std::string_view folder : MessageReader(tree).Repeated(field)) {
      for (const std::string_view file :
           MessageReader(folder).Repeated(kDirectoryFiles)) {
        files.push_back(DecodeDigest(MessageReader(file).Bytes(kFileDigest)));
      }
    }
  }
  return files;
}

}  // namespace ingot::cache
