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

// A driver runs any cubin of its major version, but no PTX newer than itself.
constexpr int32_t kCudaOfCubins = 12000;
constexpr int32_t kCudaOfPtx = 12090;

// Loaded on first use, so that a build without CUDA needs none of it.
class Nvrtc {
 public:
  explicit Nvrtc(const std::string& root)
      : library_(dlopen((root + "/lib/libnvrtc.so.12").c_str(), RTLD_NOW)) {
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

CardSource::CardSource(const codegen::KernelSource& kernel, const Target& card,
                       const TileTable& tiles, bool allows_tf32)
    : image{.arch = card.card().arch,
            .is_ptx = card.card().is_ptx,
            .shared_bytes = kernel.shared_bytes,
            .least_cuda = card.card().is_ptx ? kCudaOfPtx : kCudaOfCubins} {
  if (!kernel.tile_row.empty()) {
    const bool in_tf32 =
        allows_tf32 && kernel.can_use_tf32 && card.card().arch >= 80;
    const Tile tile = tiles.Find(kernel.tile_row, card, in_tf32);
    image.shared_bytes = tile.SharedBytes();
    // Only the kernels that TF32 changes get new keys.
    source =
        Cat("struct Tile {\n  static constexpr int kRows = ", tile.rows,
            ", kColumns = ", tile.columns, ", kDepth = ", tile.depth,
            ", kStages = ", tile.stages, ", kBlocks = ", tile.blocks,
            ";\n};\nconstexpr bool kHasWarpgroups = ", card.HasWarpgroups(),
            ", kAllowsTf32 = ", in_tf32, ";\n");
  }
  if (image.shared_bytes > 0) {
    source += Cat("constexpr int kSharedBytes = ", image.shared_bytes, ";\n");
  }
  source += kernel.source;
}

cache::Job NvrtcJob(const Environment& cuda, const CardSource& kernel) {
  const bool ptx = kernel.image.is_ptx;
  const Target card(CudaCard{kernel.image.arch, ptx});
  const std::vector<std::string> flags = {
      Cat("--gpu-architecture=", card.Name(), card.HasWarpgroups() ? "a" : ""),
      "--std=c++20", "--fmad=false", "--disable-warnings",
      // Else NVRTC starts any driver that it finds, to use that one's cache.
      "--no-cache"};
  return {
      cache::KeyBuilder()
          .Add("format", "nvrtc-1")
          .Add("compiler", cuda.identity)
          .Add("flags", Join(flags, " "))
          .Add("prelude", Prelude())
          .Add("source", kernel.source)
          .Finish(),
      kernel.source, [=](const std::vector<std::string>& sources) {
        static const Nvrtc kNvrtc(cuda.root);
        return std::vector{kNvrtc.Compile(Prelude() + sources[0], flags, ptx)};
      }};
}

}  // namespace ingot::cuda
