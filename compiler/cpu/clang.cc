#include "compiler/cpu/clang.h"

#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/process.h"
#include "compiler/base/text.h"
#include "compiler/cpu/flatten_object.h"
#include "compiler/cpu/sources.h"
#include "runtime/format/cpu_levels.h"

namespace ingot::cpu {
namespace {

// Change this whenever FlattenObject gives other bytes for the same object.
constexpr std::string_view kCodeFormat = "flat-1";

constexpr std::string_view kImports =
#include "compiler/cpu/imports.quoted.inc"
    ;

// They are for clang's front end, which unlike its driver compiles many files
// in one process. Starting that takes longer than most kernels do.
std::vector<std::string> Flags(const format::CpuTarget& cpu) {
  const format::LevelInfo& level = *LevelOf(cpu);
  std::vector<std::string> flags = {
      "-cc1",
      Cat("-triple=", cpu.architecture, "-unknown-linux-gnu"),
      "-emit-obj",
      "-std=c++20",
      "-fgnuc-version=4.2.1",
      "-O2",
      "-vectorize-loops",
      "-vectorize-slp",
      "-disable-llvm-verifier",
      "-discard-value-names",
      "-ffp-contract=off",  // Eager rounds after every operator.
      "-relaxed-aliasing",
      "-fmax-type-align=4",
      "-pic-level",
      "2",
      "-pic-is-pie",
      "-ffreestanding",
      "-nostdsysteminc",
      "-nobuiltininc",
      "-ffunction-sections",
      "-falign-loops=32",
      "-w"};
  if (cpu.architecture == format::kArm) {
    // The tiny model addresses constants from the instruction and not from its
    // page, so a kernel need not start on one. The default tuning is for cores
    // that run in order, and spills registers to suit them.
    flags.insert(flags.end(),
                 {"-target-cpu", "generic", "-target-feature", "+v8a",
                  "-target-feature", "+neon", "-mcmodel=tiny", "-tune-cpu",
                  "neoverse-n1", "-mframe-pointer=non-leaf-no-reserve"});
  } else {
    flags.insert(flags.end(), {"-target-cpu", std::string(level.standard_name),
                               "-mprefer-vector-width=512"});
  }
  for (const std::string& feature :
       MissingFeatures(cpu, format::TargetOf(cpu.architecture, level.level))) {
    flags.insert(flags.end(), {"-target-feature", "+" + feature});
  }
  return flags;
}

std::vector<std::string> Build(const Environment& clang,
                               const std::vector<std::string>& sources,
                               const std::vector<std::string>& flags) {
  const TemporaryFolder folder;
  Command command{.arguments = {clang.root + "/bin/clang"},
                  .log_path = folder.Path("log"),
                  .inherit_environment = false};
  command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
  for (size_t i = 0; i < sources.size(); ++i) {
    WriteFileAtomically(
        command.arguments.emplace_back(folder.Path(Cat(i, ".cc"))),
        Cat(Prelude(), sources[i], kImports));
  }
  if (const int status = RunCommand(command); status != 0) {
    throw InternalError(
        Cat("clang exited with ", status, ":\n", ReadFile(command.log_path)));
  }
  std::vector<std::string> kernels;
  kernels.reserve(sources.size());
  for (size_t i = 0; i < sources.size(); ++i)
    kernels.push_back(FlattenObject(ReadFile(folder.Path(Cat(i, ".o")))));
  return kernels;
}

}  // namespace

cache::Job ClangJob(const Environment& clang, const std::string& source,
                    const Target& target) {
  const std::vector<std::string> flags = Flags(target.cpu());
  return {cache::KeyBuilder()
              .Add("format", kCodeFormat)
              .Add("compiler", clang.identity)
              .Add("flags", Join(flags, " "))
              .Add("prelude", Prelude())
              .Add("imports", kImports)
              .Add("source", source)
              .Finish(),
          source,
          [=](const std::vector<std::string>& sources) {
            return Build(clang, sources, flags);
          },
          Join(flags, " ")};
}

}  // namespace ingot::cpu
