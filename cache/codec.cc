#include "cache/codec.h"

#include <xxhash.h>
#include <zstd.h>

#include <memory>

#include "cache/error.h"
#include "cache/wire.h"

namespace ingot::cache {
namespace {

constexpr size_t kChecksumBytes = 8;
constexpr int kCompressionLevel = 3;

std::string Checksum(std::string_view name, std::string_view body) {
  return ToBigEndian(XXH3_64bits_withSeed(
      body.data(), body.size(), XXH3_64bits(name.data(), name.size())));
}

}  // namespace

std::string Seal(std::string_view name, std::string body) {
  body += Checksum(name, body);
  return body;
}

std::string Unseal(std::string_view name, std::string sealed) {
  if (sealed.size() < kChecksumBytes) throw Damaged("an entry is cut short");
  const size_t size = sealed.size() - kChecksumBytes;
  if (!sealed.ends_with(Checksum(name, {sealed.data(), size}))) {
    throw Damaged("an entry does not match its checksum");
  }
  sealed.resize(size);
  return sealed;
}

std::string Compress(std::string_view bytes) {
  std::string frame(ZSTD_compressBound(bytes.size()), '\0');
  const size_t size = ZSTD_compress(frame.data(), frame.size(), bytes.data(),
                                    bytes.size(), kCompressionLevel);
  if (ZSTD_isError(size) != 0) throw Error(ZSTD_getErrorName(size));
  frame.resize(size);
  return frame;
}

std::string Decompress(std::string_view frame, size_t max_size) {
  // Making a context costs as much as decompressing a small kernel.
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)>
      context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  // The "unknown" and "error" results are over any limit.
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size <= max_size) {
    std::string bytes(size, '\0');
    if (ZSTD_decompressDCtx(context.get(), bytes.data(), bytes.size(),
                            frame.data(), frame.size()) == size) {
      return bytes;
    }
  }
  throw Damaged("an entry does not decompress");
}

}  // namespace ingot::cache
