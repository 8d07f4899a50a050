// Barriers, shuffles and the tensor cores' products.

#include <immintrin.h>

#include <array>
#include <bit>

#include "tests/gpu/emulator/decoder.h"
#include "tests/gpu/emulator/fault.h"

namespace ingot::emulator {
namespace {

enum ShuffleMode : uint8_t { kUp, kDown, kButterfly, kIndexed };

// Operands: result, in range, value, lane, clamp and segments, members.
void Shuffle(const Instruction& instruction, Warp& warp, Mask /*all*/) {
  const std::vector<Operand>& operands = instruction.operands;
  std::array<uint64_t, kLanes> values{};
  for (int lane = 0; lane < kLanes; ++lane) {
    values[lane] = warp.Read(operands[2], lane);
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    const auto read = [&](int i) {
      return static_cast<int>(warp.Read(operands[i], lane));
    };
    Require(read(5) == -1, CUDA_ERROR_LAUNCH_FAILED,
            "a shuffle among part of a warp is not emulated");
    const int by = read(3) & 31;
    const int segment = read(4) >> 8 & 31;
    const int limit = (lane & segment) | (read(4) & 31 & ~segment);
    const std::array sources = {lane - by, lane + by, lane ^ by,
                                (lane & segment) | (by & ~segment)};
    const int source = sources[instruction.number];
    const bool in_range =
        instruction.number == kUp ? source >= limit : source <= limit;
    warp.Write(operands[0], lane, values[in_range ? source : lane]);
    warp.Write(operands[1], lane, in_range ? 1 : 0);
  }
}

enum Format : uint8_t { kF16, kBf16, kTf32 };

std::array<float, 2> Unpack(uint32_t word, uint64_t format) {
  if (format == kF16) return {_cvtsh_ss(word & 0xFFFF), _cvtsh_ss(word >> 16)};
  if (format == kTf32) return {std::bit_cast<float>(word & 0xFFFFE000), 0};
  return {std::bit_cast<float>(word << 16),
          std::bit_cast<float>(word & 0xFFFF0000)};
}

// D[16, 8] = A * B + C, with 8 words of depth. Operands: 4 of D, 4 of A, 2 of B
// and 4 of C. The layouts are the PTX manual's, for m16n8k16 and m16n8k8.
void MultiplyAccumulate(const Instruction& instruction, Warp& warp,
                        Mask /*all*/) {
  const std::vector<Operand>& operands = instruction.operands;
  std::array<float, 2> a[16][8];
  std::array<float, 2> b[8][8];
  float c[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int group = lane / 4;
    const int member = lane % 4;
    const auto word = [&](int i) {
      return static_cast<uint32_t>(warp.Read(operands[i], lane));
    };
    for (int i = 0; i < 4; ++i) {
      a[group + i % 2 * 8][member + i / 2 * 4] =
          Unpack(word(4 + i), instruction.number);
      c[group + i / 2 * 8][member * 2 + i % 2] =
          std::bit_cast<float>(word(10 + i));
    }
    for (int i = 0; i < 2; ++i) {
      b[group][member + i * 4] = Unpack(word(8 + i), instruction.number);
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int row = lane / 4 + i / 2 * 8;
      const int column = lane % 4 * 2 + i % 2;
      double sum = c[row][column];
      for (int k = 0; k < 8; ++k) {
        sum += double{a[row][k][0]} * b[column][k][0] +
               double{a[row][k][1]} * b[column][k][1];
      }
      warp.Write(operands[i], lane,
                 std::bit_cast<uint32_t>(static_cast<float>(sum)));
    }
  }
}

bool TakeAll(Opcode& opcode, std::initializer_list<const char*> modifiers) {
  for (const char* modifier : modifiers) {
    if (!opcode.Take(modifier)) return false;
  }
  return true;
}

void EmitForWholeWarp(Decoder& decoder, Handler run, const Terms& terms,
                      size_t count, int number) {
  std::vector<Operand> operands;
  for (const Term& term : terms) {
    for (const Term& item : term.is_list ? term.items : Terms{term}) {
      operands.push_back(decoder.BindExactly(item, false));
    }
  }
  if (operands.size() != count) BadPtx("the wrong number of operands");
  Instruction& instruction = decoder.Emit(run, operands);
  instruction.flow = Flow::kWholeWarp;
  instruction.number = number;
}

}  // namespace

bool DecodeCollective(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  if (!opcode.Take("sync")) return false;
  if (opcode.name() == "bar" && terms.size() == 1) {
    decoder.Emit(nullptr, {}).flow = Flow::kBarrier;
    return true;
  }
  if (opcode.name() == "shfl") {
    const int mode = opcode.TakeOneOf({"up", "down", "bfly", "idx"});
    Terms all = terms;
    if (!all.at(0).is_list) all.insert(all.begin() + 1, {.name = "_"});
    EmitForWholeWarp(decoder, Shuffle, all, 6, mode);
    return mode >= 0 && opcode.Take("b32");
  }
  if (opcode.name() != "mma") return false;
  const int format = opcode.TakeOneOf({"f16", "bf16", "tf32"});
  EmitForWholeWarp(decoder, MultiplyAccumulate, terms, 14, format);
  return format >= 0 && opcode.TakeOneOf({"f16", "bf16", "tf32"}) == format &&
         TakeAll(opcode, {format == kTf32 ? "m16n8k8" : "m16n8k16", "aligned",
                          "row", "col", "f32", "f32"});
}

}  // namespace ingot::emulator
