// Runs a program with its kernels replaced by builds under AddressSanitizer.
//
// Usage: sanitized_run PROGRAM KERNELS.so ENTRY [INPUTS OUTPUTS]...
// KERNELS.so defines kernel_0, kernel_1, ... The other files are safetensors.

#include <dlfcn.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <exception>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/files.h"
#include "compiler/base/text.h"
#include "compiler/pack/or_throw.h"
#include "compiler/pack/safetensors.h"
#include "runtime/format/metadata.h"
#include "runtime/program.h"
#include "runtime/strided.h"
#include "runtime/weights/weights_file.h"

namespace ingot {
namespace {

using pack::OrThrow;

std::span<char> MapExecutableCopy(const std::string& path) {
  const std::string bytes = ReadFile(path);
  void* memory = mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw UserError(Cat("cannot map ", path));
  std::memcpy(memory, bytes.data(), bytes.size());
  return {static_cast<char*>(memory), bytes.size()};
}

// movabs rax, target; jmp rax. Every kernel has room for it, being aligned.
void WriteJump(char* code, const void* target) {
  std::array<unsigned char, 12> jump = {0x48, 0xB8};
  std::memcpy(&jump[2], static_cast<const void*>(&target), sizeof(target));
  jump[10] = 0xFF;
  jump[11] = 0xE0;
  std::memcpy(code, jump.data(), jump.size());
}

Program LoadWithKernels(const std::string& path, const std::string& kernels) {
  const std::span<char> file = MapExecutableCopy(path);
  const auto sections =
      OrThrow(format::ReadSections(std::string_view(file.data(), file.size())));
  void* library = dlopen(kernels.c_str(), RTLD_NOW);
  if (library == nullptr) throw UserError(dlerror());
  char* code = &file[FindSection(sections, format::kCpuCodeTag)->offset];
  int number = 0;
  for (const auto& extents : OrThrow(ReadMetadata(sections)).cpu_code) {
    const void* kernel = dlsym(library, Cat("kernel_", number++).c_str());
    if (kernel == nullptr) throw UserError(dlerror());
    for (const format::Extent& extent : extents) {
      WriteJump(code + extent.offset, kernel);
    }
  }
  // The code of a linked program has no checksum to meet.
  std::vector<const char*> starts;
  starts.reserve(sections.size());
  for (const format::Section& section : sections) {
    starts.push_back(section.data);
  }
  return OrThrow(
      Program::Load({file.data(), file.size(), starts.data()}, {.threads = 2}));
}

// A new instance for each call, so that its arena is no larger than it needs.
void Call(const Program& program, const std::string& entry,
          const std::string& input_path, const std::string& output_path) {
  const WeightsFile file = OrThrow(WeightsFile::Open({input_path}));
  std::vector<AnyTensor> tensors(file.tensors().size());
  std::vector<AnyView> inputs(tensors.size());
  for (const auto& [name, view] : file.tensors()) {
    const size_t index = std::stoul(name);
    OrThrow(tensors.at(index).Resize(view.dtype, view.shape));
    internal::Gather(view, tensors[index].bytes());
    inputs[index] = tensors[index].view();
  }
  const std::vector<AnyTensor> outputs =
      OrThrow(OrThrow(program.NewInstance()).Call(entry, inputs));
  std::vector<NamedView> named;
  named.reserve(outputs.size());
  for (const AnyTensor& output : outputs) {
    named.push_back({Cat(named.size()), output.view()});
  }
  pack::WriteSafetensors(output_path, named);
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const ingot::Program program =
      ingot::LoadWithKernels(arguments.at(0), arguments.at(1));
  for (size_t i = 3; i < arguments.size(); i += 2) {
    ingot::Call(program, arguments[2], arguments[i], arguments.at(i + 1));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
