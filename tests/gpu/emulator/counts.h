// What a launch would cost on a GPU.

#ifndef TESTS_GPU_EMULATOR_COUNTS_H_
#define TESTS_GPU_EMULATOR_COUNTS_H_

#include <array>
#include <cstdint>
#include <string>
#include <unordered_set>

namespace ingot::emulator {

class Counts {
 public:
  // Whether $INGOT_EMULATOR_COUNTS names a file for them.
  static bool AreWanted();
  // Appends a line of JSON to that file.
  static void Report(const std::string& name, uint64_t bytes,
                     uint64_t bank_conflicts);

  // Memory moves whole sectors, and a cache serves each one's further uses.
  void NoteGlobal(uint64_t address, bool writes) {
    sectors_.insert(address / kSectorBytes * 2 + (writes ? 1 : 0));
  }
  // One lane's part of an instruction, and then that instruction's end.
  void NoteShared(int lane, uint64_t address, unsigned bytes);
  void EndInstruction();

  uint64_t bytes() const { return sectors_.size() * kSectorBytes; }
  uint64_t bank_conflicts() const { return bank_conflicts_; }

 private:
  static constexpr uint64_t kSectorBytes = 32;

  std::unordered_set<uint64_t> sectors_;
  std::array<uint64_t, 32> addresses_{};
  uint32_t lanes_ = 0;
  unsigned lane_bytes_ = 0;
  uint64_t bank_conflicts_ = 0;
};

}  // namespace ingot::emulator

#endif  // TESTS_GPU_EMULATOR_COUNTS_H_
