// Programs put together without the compiler, for tests of the runtime alone.

#ifndef TESTS_RUNTIME_HANDMADE_H_
#define TESTS_RUNTIME_HANDMADE_H_

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/format/description.h"
#include "runtime/format/kernel_abi.h"

namespace ingot::testing {

#ifdef __x86_64__
inline constexpr char kOwnArchitecture[] = "x86_64";
#else
inline constexpr char kOwnArchitecture[] = "aarch64";
#endif

// Jumps to a function of this process, which sanitizers can therefore see into.
// It has code for one target, which may be any of kOwnArchitecture.
format::CpuKernel KernelThatCalls(format::Kernel function);

// A file with these sections, given as tags and bytes, and right checksums.
std::string FileOf(
    const std::vector<std::pair<std::string, std::string>>& sections);

// The sections of a sound file, in the same form.
std::vector<std::pair<std::string, std::string>> SectionsOf(
    std::string_view file);

// A whole program, with `data` as its DATA section.
std::string ProgramFile(const format::Description& description,
                        std::string_view data);

// Returns the path of a new file in the test's temporary folder.
std::string SaveFile(std::string_view bytes);

}  // namespace ingot::testing

#endif  // TESTS_RUNTIME_HANDMADE_H_
