// Files and the environment, with failures as exceptions.
#ifndef INGOT_CACHE_POSIX_H_
#define INGOT_CACHE_POSIX_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cache/clock.h"

namespace ingot::cache {

// Owns a file descriptor; negative means none.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept
      : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  int get() const { return number_; }

  // A short path to the open file, which stays with it if it is renamed, and
  // never leads to a replacement.
  std::string Path() const;

 private:
  int number_;
};

// The numbers of this process's open descriptors.
std::vector<int> ListDescriptors();

// Throws Error("<what>: <the text of errno>").
[[noreturn]] void ThrowErrno(const std::string& what);

// The variable's value; empty if it is not set.
std::string GetEnvironment(const char* name);

// Throws, calling it `name`, at `deadline` or past 1 MiB.
std::string ReadToEnd(int descriptor, const std::string& name,
                      Clock::time_point deadline);

// Reads a file of settings or credentials; one over 1 MiB is an error.
std::string ReadSmallFile(const std::string& path);

// The lines of `text` without surrounding blanks, blank lines and # comments.
std::vector<std::string_view> MeaningfulLines(std::string_view text);

// This process's variables, each as NAME=value.
std::vector<std::string> ListEnvironment();

}  // namespace ingot::cache

#endif  // INGOT_CACHE_POSIX_H_
