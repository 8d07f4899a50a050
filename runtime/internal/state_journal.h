// Keeps what a call overwrites of the state, to put it back if the call fails.

#ifndef INGOT_RUNTIME_INTERNAL_STATE_JOURNAL_H_
#define INGOT_RUNTIME_INTERNAL_STATE_JOURNAL_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/buffer.h"
#include "runtime/internal/backend.h"
#include "runtime/status.h"

namespace ingot::internal {

struct StateTensor {
  int64_t offset = 0;  // Among the instance's state in host memory.
  int64_t bytes = 0;
  int64_t address = 0;
};

// It never holds much more than twice a tensor, however long a loop runs.
class StateJournal {
 public:
  StateJournal(const Backend& backend, Executor& executor,
               const std::vector<StateTensor>& states, size_t state_count)
      : backend_(backend),
        executor_(executor),
        states_(states),
        saved_(state_count) {}

  // Starts a call.
  void Clear() {
    if (in_use_) Forget();
  }

  // Opcode::kSaveState, with the values of its list. Only for the CPU.
  Status SavePart(size_t state, const int64_t* list, size_t count);
  // For a plan that does not say what it writes, on any device.
  Status SaveWhole(size_t state);

  Status Undo();

  // Between calls on the CPU.
  void Release();

 private:
  struct Saved {
    int64_t logged_bytes = 0;
    bool is_whole = false;  // Then nothing more of it needs saving.
    bool is_in_copy = false;
    Placement copy;
  };
  // Follows each run of bytes in the log, which is read backwards.
  struct Trailer {
    int64_t address;
    int64_t bytes;
  };

  void Forget();
  Status MakeRoom(int64_t bytes);
  void Log(int64_t address, int64_t bytes);
  void LogRuns(const int64_t* part, const int64_t* axis, const int64_t* end,
               int64_t address, int64_t index_address);

  const Backend& backend_;
  Executor& executor_;
  const std::vector<StateTensor>& states_;
  std::vector<Saved> saved_;
  bool in_use_ = false;
  Buffer log_;
  int64_t log_bytes_ = 0;
};

}  // namespace ingot::internal

#endif  // INGOT_RUNTIME_INTERNAL_STATE_JOURNAL_H_
