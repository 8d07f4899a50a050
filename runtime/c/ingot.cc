#include "runtime/c/ingot.h"

#include <chrono>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include "runtime/c/describe.h"
#include "runtime/format/description.h"
#include "runtime/format/weight_layout.h"
#include "runtime/program.h"
#include "runtime/weights/replace.h"

struct ingot_program {
  ingot::Program program;
  std::string description;
};

struct ingot_instance {
  ingot::Instance instance;
};

struct ingot_tensors {
  std::vector<ingot::AnyTensor> tensors;
};

namespace {

using ingot::AnyView;
using ingot::Status;
using ingot::StatusCode;
using ingot::WeightMatch;

static_assert(INGOT_CANCELLED == static_cast<int>(StatusCode::kCancelled));
static_assert(INGOT_MATCH_ASSIGN == static_cast<int>(WeightMatch::kAssign));
static_assert(INGOT_BOOL + 1 == ingot::kDTypeCount);

thread_local std::string last_error;

ingot_status Report(const Status& status) {
  if (!status.ok()) last_error = status.message();
  return static_cast<ingot_status>(status.code());
}

Status Invalid(const std::string& message) {
  return {StatusCode::kInvalidArgument, message};
}

template <typename... Pointers>
Status NotNull(const Pointers*... pointers) {
  if (((pointers != nullptr) && ...)) return {};
  return Invalid("an argument is NULL");
}

// Runs `body` if `precondition` holds. No exception may reach C.
template <typename Body>
ingot_status Run(const Status& precondition, Body body) {
  if (!precondition.ok()) return Report(precondition);
#ifdef __cpp_exceptions
  try {
    return Report(body());
  } catch (const std::bad_alloc&) {
    return Report({StatusCode::kOutOfMemory, "out of memory"});
  }
#else
  return Report(body());
#endif
}

Status FromC(const ingot_view& from, AnyView* to) {
  if (from.dtype < 0 || from.dtype >= ingot::kDTypeCount || from.rank < 0 ||
      (from.rank > 0 && from.shape == nullptr)) {
    return Invalid("a view has an unknown dtype, or no shape");
  }
  const auto rank = static_cast<size_t>(from.rank);
  to->dtype = static_cast<ingot::DType>(from.dtype);
  to->data = from.data;
  to->writable = from.writable != 0;
  to->shape.Assign(from.shape, rank);
  to->strides.reset();
  if (from.strides != nullptr) {
    to->strides = to->shape;
    to->strides->Assign(from.strides, rank);
  }
  return {};
}

ingot_view ToC(const void* data, ingot::DType dtype, const int64_t* shape,
               size_t rank) {
  return {data,
          static_cast<int32_t>(dtype),
          static_cast<int32_t>(rank),
          shape,
          nullptr,
          0};
}

Status FromC(const char* const* from, size_t count,
             std::vector<std::string>* to) {
  for (size_t i = 0; i < count; ++i) {
    INGOT_RETURN_IF_ERROR(NotNull(from));
    INGOT_RETURN_IF_ERROR(NotNull(from[i]));
    to->emplace_back(from[i]);
  }
  return {};
}

Status FromC(const ingot_weight_choice& from, ingot::WeightChoice* to) {
  if (from.match < INGOT_MATCH_ALL || from.match > INGOT_MATCH_ASSIGN) {
    return Invalid("there is no match number " + std::to_string(from.match));
  }
  to->match = static_cast<WeightMatch>(from.match);
  if (from.key != nullptr) to->key = from.key;
  return FromC(from.unused, from.unused_count, &to->unused);
}

ingot_status Load(const char* path, const char* device, int threads,
                  bool map_file, ingot_program** program) {
  return Run(NotNull(path, device, program), [&]() -> Status {
    *program = nullptr;
    ingot::Options options;
    options.threads = threads;
    options.map_file = map_file;
    INGOT_RETURN_IF_ERROR(ParseDevice(device, &options));
    const auto loaded = ingot::Program::Load(path, options);
    if (!loaded.ok()) return loaded.status();
    *program =
        new ingot_program{*loaded, ingot::internal::DescribeAsJson(*loaded)};
    return {};
  });
}

ingot_status Replace(const ingot_program* program, const char* const* names,
                     const ingot_view* values, size_t count,
                     WeightMatch match) {
  return Run(NotNull(program), [&]() -> Status {
    std::vector<ingot::NamedView> weights(count);
    for (size_t i = 0; i < count; ++i) {
      INGOT_RETURN_IF_ERROR(NotNull(names, values));
      INGOT_RETURN_IF_ERROR(NotNull(names[i]));
      weights[i].name = names[i];
      INGOT_RETURN_IF_ERROR(FromC(values[i], &weights[i].view));
    }
    return program->program.ReplaceWeights(weights, match);
  });
}

}  // namespace

const char* ingot_last_error() { return last_error.c_str(); }

ingot_status ingot_program_load(const char* path, const char* device,
                                int threads, ingot_program** program) {
  return Load(path, device, threads, /*map_file=*/false, program);
}

ingot_status ingot_program_map(const char* path, const char* device,
                               int threads, ingot_program** program) {
  return Load(path, device, threads, /*map_file=*/true, program);
}

void ingot_program_free(ingot_program* program) { delete program; }

const char* ingot_program_describe(const ingot_program* program) {
  return program == nullptr ? nullptr : program->description.c_str();
}

ingot_status ingot_program_find_entry(const ingot_program* program,
                                      const char* name, size_t* entry) {
  return Run(NotNull(program, name, entry), [&] {
    const auto found = program->program.FindEntry(name);
    if (found.ok()) *entry = *found;
    return found.status();
  });
}

ingot_status ingot_program_verify_weights(const ingot_program* program) {
  return Run(NotNull(program),
             [&] { return program->program.VerifyWeights(); });
}

ingot_status ingot_program_replace_weights(const ingot_program* program,
                                           const char* const* names,
                                           const ingot_view* values,
                                           size_t count, int all) {
  return Replace(program, names, values, count,
                 all != 0 ? WeightMatch::kAll : WeightMatch::kSome);
}

ingot_status ingot_program_assign_weights(const ingot_program* program,
                                          const char* const* names,
                                          const ingot_view* values,
                                          size_t count) {
  return Replace(program, names, values, count, WeightMatch::kAssign);
}

ingot_status ingot_program_load_weights(const ingot_program* program,
                                        const char* path) {
  return ingot_program_load_weights_files(program, &path, 1, nullptr);
}

ingot_status ingot_program_load_weights_files(
    const ingot_program* program, const char* const* paths, size_t path_count,
    const ingot_weight_choice* choice) {
  return Run(NotNull(program), [&]() -> Status {
    std::vector<std::string> files;
    INGOT_RETURN_IF_ERROR(FromC(paths, path_count, &files));
    ingot::WeightChoice chosen;
    if (choice != nullptr) INGOT_RETURN_IF_ERROR(FromC(*choice, &chosen));
    return ingot::ReplaceWeightsFromFiles(program->program, files, chosen);
  });
}

ingot_status ingot_program_read_weight(const ingot_program* program,
                                       const char* name,
                                       ingot_tensors* result) {
  return Run(NotNull(program, name, result), [&]() -> Status {
    auto weight = program->program.ReadWeight(name);
    if (!weight.ok()) return weight.status();
    result->tensors.resize(1);
    result->tensors[0] = std::move(*weight);
    return {};
  });
}

ingot_status ingot_instance_new(const ingot_program* program,
                                ingot_instance** instance) {
  return Run(NotNull(program, instance), [&] {
    auto made = program->program.NewInstance();
    *instance = made.ok() ? new ingot_instance{std::move(*made)} : nullptr;
    return made.status();
  });
}

void ingot_instance_free(ingot_instance* instance) { delete instance; }

ingot_status ingot_instance_call(ingot_instance* instance, size_t entry,
                                 const ingot_view* inputs, size_t input_count,
                                 ingot_tensors* outputs) {
  return Run(NotNull(instance, outputs), [&]() -> Status {
    // Taken while in use, since an interrupt check may make a call of its own.
    thread_local std::vector<AnyView> spare;
    std::vector<AnyView> views = std::exchange(spare, {});
    views.resize(input_count);
    for (size_t i = 0; i < input_count; ++i) {
      INGOT_RETURN_IF_ERROR(NotNull(inputs));
      INGOT_RETURN_IF_ERROR(FromC(inputs[i], &views[i]));
    }
    Status status = instance->instance.Call(entry, views.data(), input_count,
                                            &outputs->tensors);
    spare = std::move(views);
    return status;
  });
}

void ingot_instance_cancel(ingot_instance* instance) {
  if (instance != nullptr) instance->instance.Cancel();
}

ingot_status ingot_instance_set_deadline(ingot_instance* instance,
                                         int64_t deadline) {
  return Run(NotNull(instance), [&] {
    instance->instance.SetDeadline(std::chrono::steady_clock::time_point(
        std::chrono::nanoseconds(deadline)));
    return Status();
  });
}

ingot_status ingot_instance_set_timeout(ingot_instance* instance,
                                        int64_t timeout) {
  return Run(NotNull(instance), [&] {
    instance->instance.SetTimeout(std::chrono::nanoseconds(timeout));
    return Status();
  });
}

ingot_status ingot_instance_set_interrupt_check(ingot_instance* instance,
                                                bool (*check)(void* data),
                                                void* data) {
  return Run(NotNull(instance), [&] {
    instance->instance.SetInterruptCheck(check, data);
    return Status();
  });
}

ingot_status ingot_instance_reset(ingot_instance* instance) {
  return Run(NotNull(instance), [&] { return instance->instance.Reset(); });
}

ingot_status ingot_instance_seed(ingot_instance* instance, uint64_t seed) {
  return Run(NotNull(instance), [&] { return instance->instance.Seed(seed); });
}

ingot_status ingot_instance_get_state(ingot_instance* instance,
                                      const char* name, ingot_view* value) {
  return Run(NotNull(instance, name, value), [&]() -> Status {
    const auto state = instance->instance.State(name);
    if (!state.ok()) return state.status();
    // The description's copy of the shape outlives this function.
    const auto& description = instance->instance.program().description();
    const std::vector<int64_t>& shape =
        StoredTensor(description,
                     FindStoredTensor(description, name).value_or(0))
            .shape;
    *value = ToC(state->data, state->dtype, shape.data(), shape.size());
    return {};
  });
}

ingot_status ingot_instance_set_state(ingot_instance* instance,
                                      const char* name,
                                      const ingot_view* value) {
  return Run(NotNull(instance, name, value), [&]() -> Status {
    AnyView view;
    INGOT_RETURN_IF_ERROR(FromC(*value, &view));
    return instance->instance.SetState(name, view);
  });
}

ingot_tensors* ingot_tensors_new() { return new (std::nothrow) ingot_tensors; }

void ingot_tensors_free(ingot_tensors* tensors) { delete tensors; }

size_t ingot_tensors_count(const ingot_tensors* tensors) {
  return tensors == nullptr ? 0 : tensors->tensors.size();
}

ingot_status ingot_tensors_get(const ingot_tensors* tensors, size_t index,
                               ingot_view* view) {
  return Run(NotNull(tensors, view), [&]() -> Status {
    if (index >= tensors->tensors.size()) {
      return Invalid("there is no tensor number " + std::to_string(index));
    }
    const ingot::AnyTensor& tensor = tensors->tensors[index];
    *view = ToC(tensor.bytes(), tensor.dtype(), tensor.shape().begin(),
                tensor.shape().rank());
    return {};
  });
}
