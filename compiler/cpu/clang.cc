#include "compiler/cpu/clang.h"

#include <algorithm>
#include <array>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/process.h"
#include "compiler/base/text.h"
#include "compiler/cpu/flatten_object.h"
#include "compiler/cpu/sources.h"

namespace ingot::cpu {
namespace {

// Change this whenever FlattenObject gives other bytes for the same object.
constexpr std::string_view kCodeFormat = "flat-x86-64-1";

std::vector<std::string> Flags(format::CpuVariant variant) {
  constexpr std::array kLevels = {"-march=x86-64-v2", "-march=x86-64-v3",
                                  "-march=x86-64-v4"};
  return {"--no-default-config",
          "--target=x86_64-linux-gnu",
          kLevels[static_cast<size_t>(variant)],
          "-mprefer-vector-width=512",
          "-std=c++20",
          "-O2",
          "-ffp-contract=off",  // Eager rounds after every operator.
          "-fno-math-errno",
          "-fno-strict-aliasing",
          "-fmax-type-align=4",
          "-fPIE",
          "-ffreestanding",
          "-nostdinc",
          "-ffunction-sections",
          "-fno-exceptions",
          "-fno-asynchronous-unwind-tables",
          "-fno-stack-protector",
          "-falign-loops=32",
          "-w"};
}

std::string Build(const Environment& clang, const std::string& source,
                  const std::vector<std::string>& flags) {
  const TemporaryFolder folder;
  WriteFileAtomically(folder.Path("kernel.cc"), Prelude() + source);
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

constexpr std::array kVariantNames = {"baseline", "avx2", "avx512"};

}  // namespace

std::string NameOf(format::CpuVariant variant) {
  return kVariantNames[static_cast<size_t>(variant)];
}

std::vector<format::CpuVariant> VariantsFor(
    const std::vector<std::string>& names) {
  const std::vector<std::string> known(kVariantNames.begin(),
                                       kVariantNames.end());
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) {
      throw UserError(
          Cat("`", name, "` is not a CPU variant; use one of ", Join(known)));
    }
  }
  std::vector<format::CpuVariant> variants;
  for (size_t i = 0; i < known.size(); ++i) {
    if (names.empty() || std::ranges::count(names, known[i]) > 0) {
      variants.push_back(static_cast<format::CpuVariant>(i));
    }
  }
  return variants;
}

cache::Job ClangJob(const Environment& clang, const std::string& source,
                    format::CpuVariant variant) {
  const std::vector<std::string> flags = Flags(variant);
  return {cache::KeyBuilder()
              .Add("format", kCodeFormat)
              .Add("compiler", clang.identity)
              .Add("flags", Join(flags, " "))
              .Add("prelude", Prelude())
              .Add("source", source)
              .Finish(),
          [=] { return Build(clang, source, flags); }};
}

}  // namespace ingot::cpu
