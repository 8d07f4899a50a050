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

std::vector<std::string> Flags(const format::CpuTarget& cpu) {
  const format::LevelInfo& level = *LevelOf(cpu);
  std::vector<std::string> flags = {
      "--no-default-config",
      Cat("--target=", cpu.architecture, "-linux-gnu"),
      Cat("-march=", level.standard_name),
      "-std=c++20",
      "-O2",
      "-ffp-contract=off",  // Eager rounds after every operator.
      "-fno-math-errno",
      "-fno-strict-aliasing",
      "-fmax-type-align=4",
      "-fsigned-char",
      "-fPIE",
      "-ffreestanding",
      "-nostdinc",
      "-ffunction-sections",
      "-fno-exceptions",
      "-fno-asynchronous-unwind-tables",
      "-fno-stack-protector",
      "-falign-loops=32",
      "-w"};
  if (cpu.architecture == format::kArm) {
    // The tiny model addresses constants from the instruction and not from its
    // page, so a kernel need not start on one. The default tuning is for cores
    // that run in order, and spills registers to suit them.
    flags.insert(flags.end(), {"-mcmodel=tiny", "-mtune=neoverse-n1"});
  } else {
    flags.emplace_back("-mprefer-vector-width=512");
  }
  // Unlike -m and -march, this is spelled alike for every architecture.
  for (const std::string& feature :
       MissingFeatures(cpu, format::TargetOf(cpu.architecture, level.level))) {
    flags.insert(flags.end(),
                 {"-Xclang", "-target-feature", "-Xclang", "+" + feature});
  }
  return flags;
}

std::string Build(const Environment& clang, const std::string& source,
                  const std::vector<std::string>& flags) {
  const TemporaryFolder folder;
  WriteFileAtomically(folder.Path("kernel.cc"),
                      Cat(Prelude(), source, kImports));
  Command command{
      .arguments = {clang.root + "/bin/clang", "-c", folder.Path("kernel.cc"),
                    "-o", folder.Path("kernel.o")},
      .log_path = folder.Path("log"),
      .inherit_environment = false};
  command.arguments.insert(command.arguments.end(), flags.begin(), flags.end());
  if (const int status = RunCommand(command); status != 0) {
    throw InternalError(Cat("clang exited with ", status, ":\n",
                            ReadFile(command.log_path), "\n", source));
  }
  return FlattenObject(ReadFile(folder.Path("kernel.o")));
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
          [=] { return Build(clang, source, flags); }};
}

}  // namespace ingot::cpu
