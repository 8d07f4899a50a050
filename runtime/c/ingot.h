// The runtime for C, and for other languages' foreign-function interfaces.
// Each function does what its counterpart in runtime/program.h does.

#ifndef INGOT_RUNTIME_C_INGOT_H_
#define INGOT_RUNTIME_C_INGOT_H_

// NOLINTBEGIN: this header is C.
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum ingot_status {
  INGOT_OK,
  INGOT_GUARD,
  INGOT_CHECK,
  INGOT_INVALID_ARGUMENT,
  INGOT_IO,
  INGOT_CORRUPT,
  INGOT_UNSUPPORTED,
  INGOT_OUT_OF_MEMORY,
  INGOT_DEVICE,
  INGOT_CANCELLED
} ingot_status;

// As WeightMatch. With each, a name that the model lacks is an error.
enum {
  INGOT_MATCH_ALL,    // Every parameter and buffer is needed.
  INGOT_MATCH_SOME,   // Weights that are not named stay.
  INGOT_MATCH_ASSIGN  // The same, and the model's load hooks are skipped.
};

enum {
  INGOT_F32,
  INGOT_F64,
  INGOT_F16,
  INGOT_BF16,
  INGOT_I64,
  INGOT_I32,
  INGOT_I16,
  INGOT_I8,
  INGOT_U8,
  INGOT_BOOL
};

// A borrowed tensor in host memory.
typedef struct ingot_view {
  const void* data;
  int32_t dtype;  // INGOT_F32, ...
  int32_t rank;
  const int64_t* shape;
  const int64_t* strides;  // In elements. NULL means row-major.
  int32_t writable;        // Whether an entry may write it in place.
} ingot_view;

typedef struct ingot_program ingot_program;
typedef struct ingot_instance ingot_instance;
// A list of tensors that owns their memory. Calls reuse it.
typedef struct ingot_tensors ingot_tensors;

// The message of this thread's latest failure, until its next.
const char* ingot_last_error(void);

// `device` is "cpu", "cuda" or "cuda:1". With 0 `threads`, it uses all CPUs.
ingot_status ingot_program_load(const char* path, const char* device,
                                int threads, ingot_program** program);
// The same with Options::map_file: nothing may write over the file afterwards.
ingot_status ingot_program_map(const char* path, const char* device,
                               int threads, ingot_program** program);
// Instances keep what they need. Every `_free` accepts NULL.
void ingot_program_free(ingot_program* program);

// JSON, which lasts as long as `program`. See docs/cpp-api.md.
const char* ingot_program_describe(const ingot_program* program);
ingot_status ingot_program_find_entry(const ingot_program* program,
                                      const char* name, size_t* entry);
ingot_status ingot_program_verify_weights(const ingot_program* program);
// With `all` set it is INGOT_MATCH_ALL, and without it INGOT_MATCH_SOME.
ingot_status ingot_program_replace_weights(const ingot_program* program,
                                           const char* const* names,
                                           const ingot_view* values,
                                           size_t count, int all);
// The same, with INGOT_MATCH_ASSIGN.
ingot_status ingot_program_assign_weights(const ingot_program* program,
                                          const char* const* names,
                                          const ingot_view* values,
                                          size_t count);
// All the weights, from a safetensors file, a checkpoint or an index of shards.
ingot_status ingot_program_load_weights(const ingot_program* program,
                                        const char* path);

// As WeightChoice. All zeros are the defaults.
typedef struct ingot_weight_choice {
  const char* key;            // Which state dict of a checkpoint, or NULL.
  const char* const* unused;  // Names that the model may lack, as in "cls.*".
  size_t unused_count;
  int32_t match;  // INGOT_MATCH_ALL, ...
} ingot_weight_choice;

// ReplaceWeightsFromFiles. `choice` may be NULL.
ingot_status ingot_program_load_weights_files(
    const ingot_program* program, const char* const* paths, size_t path_count,
    const ingot_weight_choice* choice);
// Leaves the weight as the one tensor of `result`.
ingot_status ingot_program_read_weight(const ingot_program* program,
                                       const char* name, ingot_tensors* result);

ingot_status ingot_instance_new(const ingot_program* program,
                                ingot_instance** instance);
void ingot_instance_free(ingot_instance* instance);
ingot_status ingot_instance_call(ingot_instance* instance, size_t entry,
                                 const ingot_view* inputs, size_t input_count,
                                 ingot_tensors* outputs);
// These four end calls early, with INGOT_CANCELLED. Any thread may use them,
// and a signal handler the first. Times are in nanoseconds, the deadline's on
// CLOCK_MONOTONIC, and INT64_MAX means no limit.
void ingot_instance_cancel(ingot_instance* instance);
ingot_status ingot_instance_set_deadline(ingot_instance* instance,
                                         int64_t deadline);
ingot_status ingot_instance_set_timeout(ingot_instance* instance,
                                        int64_t timeout);
ingot_status ingot_instance_set_interrupt_check(ingot_instance* instance,
                                                bool (*check)(void* data),
                                                void* data);
ingot_status ingot_instance_reset(ingot_instance* instance);
ingot_status ingot_instance_seed(ingot_instance* instance, uint64_t seed);
ingot_status ingot_instance_get_state(ingot_instance* instance,
                                      const char* name, ingot_view* value);
ingot_status ingot_instance_set_state(ingot_instance* instance,
                                      const char* name,
                                      const ingot_view* value);

// NULL if there is no memory.
ingot_tensors* ingot_tensors_new(void);
void ingot_tensors_free(ingot_tensors* tensors);
size_t ingot_tensors_count(const ingot_tensors* tensors);
// The view lasts until `tensors` is next written, and may be an input to the
// call that writes it.
ingot_status ingot_tensors_get(const ingot_tensors* tensors, size_t index,
                               ingot_view* view);

#ifdef __cplusplus
}
#endif
// NOLINTEND

#endif  // INGOT_RUNTIME_C_INGOT_H_
