// Builds CPU kernels with the pinned clang.

#ifndef COMPILER_CPU_CLANG_H_
#define COMPILER_CPU_CLANG_H_

#include <string>

#include "cache/client.h"
#include "compiler/base/environment.h"
#include "compiler/target/target.h"

namespace ingot::cpu {

// The job that turns a source from sources.h into CpuKernel code. Its key
// covers all that the bytes depend on.
cache::Job ClangJob(const Environment& clang, const std::string& source,
                    const Target& target);

}  // namespace ingot::cpu

#endif  // COMPILER_CPU_CLANG_H_
