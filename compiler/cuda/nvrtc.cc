#include "compiler/cuda/nvrtc.h"

#include <dlfcn.h>

#include <memory>
#include <string>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/base/text.h"
#include "compiler/cuda/part.h"

namespace ingot::cuda {
namespace {

// Loaded on first use, so that a build without CUDA needs none of it.
class Nvrtc {
 public:
  explicit Nvrtc(const std::string& root)
      : library_(dlopen((root + "/lib/libnvrtc.so.13").c_str(), RTLD_NOW)) {
    if (library_ == nullptr) {
      throw UserError(Cat("cannot load NVRTC: ", dlerror()));
    }
  }

  std::string Compile(const std::string& source,
                      const std::vector<std::string>& flags, bool ptx) const {
    void* program = nullptr;
    const char* const* const no_headers = nullptr;
    Require("nvrtcCreateProgram", &program, source.c_str(), +"kernel.cu", 0,
            no_headers, no_headers);
    const auto destroy = [this](void** p) { Call("nvrtcDestroyProgram", p); };
    const std::unique_ptr<void*, decltype(destroy)> owner(&program, destroy);
    std::vector<const char*> options;
    options.reserve(flags.size());
    for (const std::string& flag : flags) options.push_back(flag.c_str());
    if (Call("nvrtcCompileProgram", program, static_cast<int>(options.size()),
             options.data()) != 0) {
      throw InternalError(Cat("NVRTC failed:\n", Get("ProgramLog", program)));
    }
    return Get(ptx ? "PTX" : "CUBIN", program);
  }

 private:
  // Every NVRTC function returns an nvrtcResult, which is 0 for success.
  template <typename... Arguments>
  int Call(const std::string& name, Arguments... arguments) const {
    void* const function = dlsym(library_, name.c_str());
    if (function == nullptr) throw InternalError("NVRTC lacks " + name);
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

  template <typename... Arguments>
  void Require(const std::string& name, Arguments... arguments) const {
    if (const int result = Call(name, arguments...); result != 0) {
      throw InternalError(Cat(name, " returned ", result));
    }
  }

  std::string Get(std::string_view product, void* program) const {
    size_t size = 0;
    Require(Cat("nvrtcGet", product, "Size"), program, &size);
    std::string bytes(size, '\0');
    Require(Cat("nvrtcGet", product), program, bytes.data());
    return bytes;
  }

  void* library_;
};

}  // namespace

cache::Job NvrtcJob(const Environment& cuda,
                    const codegen::KernelSource& kernel, const Target& target,
                    bool allows_tf32) {
  const bool ptx = target.card().is_ptx;
  std::vector<std::string> flags = {
      "--gpu-architecture=" + target.ToString(), "--std=c++20", "--fmad=false",
      "--disable-warnings",
      // Else NVRTC starts any driver that it finds, to use that one's cache.
      "--no-cache"};
  // Only the kernels that it changes get new keys.
  if (allows_tf32 && kernel.can_use_tf32) flags.emplace_back("-DALLOW_TF32");
  return {cache::KeyBuilder()
              .Add("format", "nvrtc-1")
              .Add("compiler", cuda.identity)
              .Add("flags", Join(flags, " "))
              .Add("prelude", Prelude())
              .Add("source", kernel.source)
              .Finish(),
          [=] {
            static const Nvrtc kNvrtc(cuda.root);
            return kNvrtc.Compile(Prelude() + kernel.source, flags, ptx);
          }};
}

}  // namespace ingot::cuda
