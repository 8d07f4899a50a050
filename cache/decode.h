// Reads a protocol buffer.
#ifndef INGOT_CACHE_DECODE_H_
#define INGOT_CACHE_DECODE_H_

#include <string_view>

#include "cache/error.h"
#include "third_party/upb/arena.h"

namespace ingot::cache {

// Throws Damaged. An absent message field reads as null, or by its `mutable_`
// function as empty.
template <typename Message>
Message* Decode(Message* (*parse)(const char*, size_t, upb_Arena*),
                std::string_view encoded, const proto::Arena& arena) {
  Message* message = parse(encoded.data(), encoded.size(), arena);
  if (message == nullptr) throw Damaged("malformed message");
  return message;
}

}  // namespace ingot::cache

#endif  // INGOT_CACHE_DECODE_H_
