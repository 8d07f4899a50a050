// Reads the tables of a prepared tokenizer where they lie. compiler/tokenizer
// writes each part in the order in which its constructor here reads it.

#ifndef INGOT_RUNTIME_TOKENIZER_TABLES_H_
#define INGOT_RUNTIME_TOKENIZER_TABLES_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <utility>

#include "runtime/status.h"

namespace ingot::tokenizer_internal {

// No id, and no node of a trie.
inline constexpr uint32_t kNone = UINT32_MAX;

template <typename T>
struct Array {
  const T& operator[](size_t index) const { return data[index]; }
  const T* begin() const { return data; }
  const T* end() const { return data + size; }

  const T* data;
  size_t size;
};

// The data are part of the program, so they are trusted.
class Reader {
 public:
  explicit Reader(const char* data) : data_(data) {}

  uint32_t Number() { return *Take<uint32_t>(1); }
  bool Flag() { return Number() != 0; }

  template <typename T>
  T Choice() {
    return static_cast<T>(Number());
  }

  template <typename T = uint32_t>
  Array<T> List() {
    const size_t size = Number();
    return {Take<T>(size), size};
  }

  std::string_view Text() {
    const Array<char> bytes = List<char>();
    return {bytes.data, bytes.size};
  }

  // For a part that cannot be set up.
  void Fail(Status status) { status_ = std::move(status); }
  const Status& status() const { return status_; }

 private:
  template <typename T>
  const T* Take(size_t count) {
    const size_t start = (offset_ + alignof(T) - 1) / alignof(T) * alignof(T);
    offset_ = start + count * sizeof(T);
    return reinterpret_cast<const T*>(data_ + start);
  }

  const char* data_;
  size_t offset_ = 0;
  Status status_;
};

class Strings {
 public:
  explicit Strings(Reader& reader)
      : offsets_(reader.List()), bytes_(reader.Text()) {}

  std::string_view operator[](size_t index) const {
    return {bytes_.data() + offsets_[index],
            offsets_[index + 1] - offsets_[index]};
  }

 private:
  Array<uint32_t> offsets_;
  std::string_view bytes_;
};

// A number for every code point, stored as runs.
class CharTable {
 public:
  explicit CharTable(Reader& reader)
      : ascii_(reader.List()), starts_(reader.List()), values_(reader.List()) {}

  uint32_t operator[](uint32_t code) const {
    if (code < ascii_.size) return ascii_[code];
    const auto* next = std::upper_bound(starts_.begin(), starts_.end(), code);
    return values_[next - starts_.begin() - 1];
  }

 private:
  Array<uint32_t> ascii_;
  Array<uint32_t> starts_;
  Array<uint32_t> values_;
};

// Maps pairs of numbers to their places in sorted order.
class PairIndex {
 public:
  explicit PairIndex(Reader& reader)
      : starts_(reader.List()), seconds_(reader.List()) {}

  uint32_t Find(uint32_t first, uint32_t second) const {
    if (first >= starts_.size - 1) return kNone;
    const uint32_t* end = seconds_.data + starts_[first + 1];
    const uint32_t* found =
        std::lower_bound(seconds_.data + starts_[first], end, second);
    if (found == end || *found != second) return kNone;
    return static_cast<uint32_t>(found - seconds_.data);
  }

 private:
  Array<uint32_t> starts_;
  Array<uint32_t> seconds_;
};

// Maps strings to numbers. Nodes are in level order, so siblings are adjacent.
class Trie {
 public:
  static constexpr uint32_t kRoot = 0;

  struct Match {
    size_t size = 0;
    uint32_t value = kNone;
  };

  explicit Trie(Reader& reader)
      : labels_(reader.Text()),
        children_(reader.List()),
        values_(reader.List()) {}

  bool empty() const { return labels_.size() == 1; }

  // The node that `text` leads to from `node`. Either may be kNone.
  uint32_t Walk(std::string_view text, uint32_t node = kRoot) const {
    for (size_t i = 0; i < text.size() && node != kNone; ++i) {
      node = Child(node, text[i]);
    }
    return node;
  }

  uint32_t Value(uint32_t node) const {
    return node == kNone ? kNone : values_[node];
  }

  uint32_t Find(std::string_view text) const { return Value(Walk(text)); }

  // Visits the keys that `text` starts with, shortest first, but no empty one.
  template <typename Visit>
  void ForEachPrefix(std::string_view text, uint32_t node, Visit visit) const {
    for (size_t i = 0; i < text.size() && node != kNone; ++i) {
      node = Child(node, text[i]);
      if (Value(node) != kNone) visit(Match{i + 1, values_[node]});
    }
  }

  Match LongestPrefix(std::string_view text, uint32_t node = kRoot) const {
    Match longest;
    ForEachPrefix(text, node, [&](Match match) { longest = match; });
    return longest;
  }

 private:
  uint32_t Child(uint32_t node, char label) const {
    const auto* found = static_cast<const char*>(
        std::memchr(labels_.data() + children_[node], label,
                    children_[node + 1] - children_[node]));
    return found ? static_cast<uint32_t>(found - labels_.data()) : kNone;
  }

  std::string_view labels_;
  Array<uint32_t> children_;  // Each node's first child.
  Array<uint32_t> values_;
};

}  // namespace ingot::tokenizer_internal

#endif  // INGOT_RUNTIME_TOKENIZER_TABLES_H_
