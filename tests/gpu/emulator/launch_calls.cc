// The driver's calls about modules, launches and graphs.

#include <elf.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tests/gpu/emulator/decoder.h"
#include "tests/gpu/emulator/device.h"
#include "tests/gpu/emulator/grid.h"

namespace ingot::emulator {
namespace {

struct Module {
  int device = 0;
  bool is_loaded = true;
  std::optional<Syntax> syntax;  // A cubin has none.
  std::vector<uint64_t> allocations;
};

struct LoadedFunction {
  std::shared_ptr<Module> module;
  std::shared_ptr<const Kernel> kernel;
  std::optional<uint64_t> dynamic_shared_limit;
};

// Only chains are emulated, so a node's handle need only give its position.
using Graph = std::vector<Work>;
struct GraphExec {
  std::weak_ptr<Graph> origin;
  Graph nodes;
};

auto& modules = *new Table<Module, CUmodule>;
auto& functions = *new Table<LoadedFunction, CUfunction>;
auto& graphs = *new Table<Graph, CUgraph>;
auto& graph_execs = *new Table<GraphExec, CUgraphExec>;

size_t PositionOf(CUgraphNode node) {
  return reinterpret_cast<size_t>(node) - 1;
}

// The architecture that a cubin's header names; 0 for anything else.
int CubinArchitecture(const void* image) {
  if (std::strncmp(static_cast<const char*>(image), ELFMAG, SELFMAG) != 0) {
    return 0;
  }
  Elf64_Ehdr header;
  std::memcpy(&header, image, sizeof(header));
  // Version 8 of NVIDIA's ELF format moved it to the second byte.
  const int shift = header.e_ident[EI_ABIVERSION] >= 8 ? 8 : 0;
  return header.e_machine == EM_CUDA ? (header.e_flags >> shift) & 255 : 0;
}

Work MakeNode(const CUDA_KERNEL_NODE_PARAMS& call) {
  const LoadedFunction& function = *functions[call.func];
  Require(function.module->device == State::CurrentDevice(),
          CUDA_ERROR_INVALID_HANDLE, "the function is another device's");
  Require(function.kernel != nullptr, CUDA_ERROR_NOT_SUPPORTED,
          "only PTX is executed; unset INGOT_EMULATOR_ARCH");
  const Kernel& kernel = *function.kernel;
  Launch launch{function.kernel,
                {call.gridDimX, call.gridDimY, call.gridDimZ},
                {call.blockDimX, call.blockDimY, call.blockDimZ},
                call.sharedMemBytes,
                std::vector<std::byte>(kernel.parameter_bytes)};
  const auto require = [](bool holds, const char* message) {
    Require(holds, CUDA_ERROR_INVALID_VALUE, message);
  };
  require(std::ranges::min(launch.grid) > 0 && call.gridDimX <= INT32_MAX &&
              call.gridDimY <= 65535 && call.gridDimZ <= 65535,
          "the grid is outside CUDA's limits");
  const uint64_t threads =
      uint64_t{call.blockDimX} * call.blockDimY * call.blockDimZ;
  require(threads > 0 && threads <= kernel.max_threads && call.blockDimZ <= 64,
          "the block is outside the kernel's limits");
  require(call.sharedMemBytes <= function.dynamic_shared_limit.value_or(
                                     48 * 1024 - kernel.static_shared_bytes),
          "more shared memory than the kernel was allowed");
  require(call.extra == nullptr, "`extra` is not emulated");
  for (size_t i = 0; i < kernel.parameter_offsets.size(); ++i) {
    std::memcpy(&launch.parameters[kernel.parameter_offsets[i]],
                call.kernelParams[i], kernel.parameter_sizes[i]);
  }
  return [module = function.module, launch = std::move(launch)] {
    Require(module->is_loaded, CUDA_ERROR_LAUNCH_FAILED,
            "a module was unloaded before its kernel ran");
    RunGrid(launch, State::Get().memory, State::Get().random);
  };
}

Work AsOne(const Graph& graph) {
  return [graph] {
    for (const Work& node : graph) node();
  };
}

CUgraphNode Append(Graph& graph, const CUgraphNode* dependencies, size_t count,
                   Work node) {
  Require(graph.empty()
              ? count == 0
              : count == 1 && PositionOf(*dependencies) == graph.size() - 1,
          CUDA_ERROR_NOT_SUPPORTED, "each node must follow the one before");
  graph.push_back(std::move(node));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): a handle is opaque.
  return reinterpret_cast<CUgraphNode>(graph.size());
}

Work& NodeOf(GraphExec& exec, CUgraphNode node) {
  Require(!exec.origin.expired() && PositionOf(node) < exec.nodes.size(),
          CUDA_ERROR_INVALID_VALUE, "the node is not in the original graph");
  return exec.nodes[PositionOf(node)];
}

}  // namespace

// Inside the namespace for its names; C linkage makes these the header's.
extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  const int cubin = CubinArchitecture(image);
  const std::string kind = cubin == 0 ? "ptx" : "sm_" + std::to_string(cubin);
  return Call("cuModuleLoadData " + kind, [&](State&) {
    auto module = std::make_shared<Module>(State::CurrentDevice());
    if (cubin == 0) module->syntax = ParsePtx(static_cast<const char*>(image));
    const int card = Architecture();
    Require(cubin == 0 ? module->syntax->target <= card
                       : cubin <= card && cubin / 10 == card / 10,
            CUDA_ERROR_NO_BINARY_FOR_GPU, "the image is for another card");
    *handle = modules.Add(std::move(module));
  });
}

CUresult cuModuleUnload(CUmodule handle) {
  return Call("cuModuleUnload", [&](State& state) {
    Module& module = *modules[handle];
    for (const uint64_t address : module.allocations)
      state.memory.Free(address);
    module = {.is_loaded = false};
    modules.Remove(handle);
  });
}

CUresult cuModuleGetFunction(CUfunction* handle, CUmodule owner,
                             const char* name) {
  return Call("cuModuleGetFunction", [&](State& state) {
    auto function = std::make_shared<LoadedFunction>(modules[owner]);
    Module& module = *function->module;
    if (module.syntax) {
      const auto found = module.syntax->functions.find(name);
      Require(found != module.syntax->functions.end() && found->second.is_entry,
              CUDA_ERROR_NOT_FOUND, "the module has no such kernel");
      Kernel kernel =
          Decoder(*module.syntax, state.memory).Decode(found->second);
      kernel.name = name;
      function->kernel = std::make_shared<Kernel>(std::move(kernel));
      std::ranges::copy(function->kernel->allocations,
                        std::back_inserter(module.allocations));
    }
    *handle = functions.Add(std::move(function));
  });
}

CUresult cuFuncSetAttribute(CUfunction handle, CUfunction_attribute attribute,
                            int value) {
  return Call("cuFuncSetAttribute", [&](State&) {
    Require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                value >= 0 && value <= kMostSharedBytes,
            CUDA_ERROR_INVALID_VALUE, "more shared memory than cards have");
    functions[handle]->dynamic_shared_limit = value;
  });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                        unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** parameters, void** extra) {
  return Call("cuLaunchKernel", [&](State& state) {
    state.StreamOf(stream)->Submit(
        MakeNode({function, grid_x, grid_y, grid_z, block_x, block_y, block_z,
                  shared_bytes, parameters, extra}));
  });
}

CUresult cuGraphCreate(CUgraph* graph, unsigned flags) {
  return Call("cuGraphCreate", [&](State&) {
    Require(flags == 0, CUDA_ERROR_INVALID_VALUE, "flags must be 0");
    *graph = graphs.Add(std::make_shared<Graph>());
  });
}

CUresult cuGraphDestroy(CUgraph graph) {
  return Call("cuGraphDestroy", [&](State&) { graphs.Remove(graph); });
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph handle,
                              const CUgraphNode* dependencies, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* call) {
  return Call("cuGraphAddKernelNode", [&](State&) {
    *node = Append(*graphs[handle], dependencies, count, MakeNode(*call));
  });
}

CUresult cuGraphAddChildGraphNode(CUgraphNode* node, CUgraph handle,
                                  const CUgraphNode* dependencies, size_t count,
                                  CUgraph child) {
  return Call("cuGraphAddChildGraphNode", [&](State&) {
    *node = Append(*graphs[handle], dependencies, count, AsOne(*graphs[child]));
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return Call("cuStreamBeginCapture", [&](State& state) {
    Stream& stream = *state.StreamOf(handle);
    Require(!stream.captured, CUDA_ERROR_INVALID_VALUE, "it is being captured");
    stream.captured.emplace();
    stream.forbids_unsafe_calls = mode != CU_STREAM_CAPTURE_MODE_RELAXED;
  });
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return Call("cuStreamEndCapture", [&](State& state) {
    const auto captured =
        std::exchange(state.StreamOf(handle)->captured, std::nullopt);
    Require(captured.has_value(), CUDA_ERROR_INVALID_VALUE,
            "it is not being captured");
    *graph = graphs.Add(std::make_shared<Graph>(captured.value_or(Graph())));
  });
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* exec, CUgraph graph,
                                     unsigned long long flags) {
  return Call("cuGraphInstantiate", [&](State&) {
    Require(flags == 0, CUDA_ERROR_NOT_SUPPORTED, "no flag is emulated");
    *exec = graph_execs.Add(
        std::make_shared<GraphExec>(graphs[graph], *graphs[graph]));
  });
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
  return Call("cuGraphExecDestroy", [&](State&) { graph_execs.Remove(exec); });
}

CUresult cuGraphExecKernelNodeSetParams(CUgraphExec handle, CUgraphNode node,
                                        const CUDA_KERNEL_NODE_PARAMS* call) {
  return Call("cuGraphExecKernelNodeSetParams", [&](State&) {
    NodeOf(*graph_execs[handle], node) = MakeNode(*call);
  });
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec handle,
                                            CUgraphNode node, CUgraph child) {
  return Call("cuGraphExecChildGraphNodeSetParams", [&](State&) {
    NodeOf(*graph_execs[handle], node) = AsOne(*graphs[child]);
  });
}

CUresult cuGraphLaunch(CUgraphExec exec, CUstream stream) {
  return Call("cuGraphLaunch", [&](State& state) {
    state.StreamOf(stream)->Submit(AsOne(graph_execs[exec]->nodes));
  });
}

}  // extern "C"
}  // namespace ingot::emulator
