#include "tests/gpu/emulator/counts.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <set>

namespace ingot::emulator {
namespace {

constexpr unsigned kBanks = 32;

const char* Path() { return std::getenv("INGOT_EMULATOR_COUNTS"); }

}  // namespace

bool Counts::AreWanted() { return Path() != nullptr; }

void Counts::Report(const std::string& name, uint64_t bytes,
                    uint64_t bank_conflicts) {
  if (!AreWanted()) return;
  std::ofstream(Path(), std::ios::app)
      << R"({"name": ")" << name << R"(", "bytes": )" << bytes
      << R"(, "bank_conflicts": )" << bank_conflicts << "}\n";
}

void Counts::NoteShared(int lane, uint64_t address, unsigned bytes) {
  addresses_[lane] = address;
  lanes_ |= 1U << lane;
  lane_bytes_ = bytes;
}

// Lanes are served 128 bytes at a time, and each further word that they need of
// one bank takes a turn of its own. As accesses are aligned, their first words
// tell.
void Counts::EndInstruction() {
  const unsigned together = 4 * kBanks / std::max(lane_bytes_, 4U);
  for (unsigned first = 0; first < 32 && lanes_ != 0; first += together) {
    std::set<uint64_t> words;
    for (unsigned lane = first; lane < first + together; ++lane) {
      if ((lanes_ >> lane & 1) != 0) words.insert(addresses_[lane] / 4);
    }
    std::array<uint64_t, kBanks> turns{};
    for (const uint64_t word : words) ++turns[word % kBanks];
    bank_conflicts_ += std::max<uint64_t>(std::ranges::max(turns), 1) - 1;
  }
  lanes_ = 0;
}

}  // namespace ingot::emulator
