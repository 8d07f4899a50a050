// Barriers, shuffles and the tensor cores' products.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "tests/gpu/emulator/decoder.h"
#include "tests/gpu/emulator/fault.h"
#include "tests/gpu/emulator/host_floats.h"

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

// With the exponent of its format, at which a subnormal number has leading
// zeros.
struct Factor {
  double value = 0;
  int exponent = 0;
};

constexpr int kNoExponent = -1000;  // Of a zero.

Factor FactorOf(float value, int least_exponent) {
  const int exponent =
      static_cast<int>(std::bit_cast<uint32_t>(value) >> 23 & 255) - 127;
  return {value, value == 0 ? kNoExponent : std::max(exponent, least_exponent)};
}

std::array<Factor, 2> Unpack(uint32_t word, uint64_t format) {
  const auto wide = [](uint32_t bits) {
    return FactorOf(std::bit_cast<float>(bits), -126);
  };
  if (format == kTf32) return {wide(word & 0xFFFFE000), wide(0)};
  if (format == kBf16) return {wide(word << 16), wide(word & 0xFFFF0000)};
  return {FactorOf(host::FromHalf(word & 0xFFFF), -14),
          FactorOf(host::FromHalf(word >> 16), -14)};
}

constexpr int kDepth = 16;

double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

// As an H100 adds: each term is cut off 25 bits below the largest exponent, and
// so is the sum after its 24th bit.
float Dot(const Factor (&a)[kDepth], const Factor (&b)[kDepth], float addend) {
  int largest = std::max(FactorOf(addend, -126).exponent, -133);
  for (int k = 0; k < kDepth; ++k)
    largest = std::max(largest, a[k].exponent + b[k].exponent);
  const double scale = PowerOfTwo(25 - largest);
  double sum = std::trunc(addend * scale);
  for (int k = 0; k < kDepth; ++k)
    sum += std::trunc(a[k].value * b[k].value * scale);
  sum *= PowerOfTwo(largest - 25);
  const auto nearest = static_cast<float>(sum);
  const bool is_beyond =
      std::isfinite(nearest) && std::abs(nearest) > std::abs(sum);
  return std::bit_cast<float>(std::bit_cast<uint32_t>(nearest) -
                              (is_beyond ? 1 : 0));
}

// D[16, 8] = A * B + C, with 4 * kWords words of depth. Operands: 4 of D, those
// of A, kWords of B and 4 of C. The layouts are the PTX manual's.
template <int kWords>
void MultiplyAccumulate(const Instruction& instruction, Warp& warp,
                        Mask /*all*/) {
  const std::vector<Operand>& operands = instruction.operands;
  Factor a[16][kDepth];
  Factor b[8][kDepth];
  float c[16][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    const int group = lane / 4;
    const int member = lane % 4;
    const auto word = [&](int i) {
      return i < 0 ? 0 : static_cast<uint32_t>(warp.Read(operands[i], lane));
    };
    for (int i = 0; i < 4; ++i) {
      std::ranges::copy(
          Unpack(word(i < 2 * kWords ? 4 + i : -1), instruction.number),
          &a[group + i % 2 * 8][member * 2 + i / 2 * 8]);
      c[group + i / 2 * 8][member * 2 + i % 2] =
          std::bit_cast<float>(word(4 + 3 * kWords + i));
    }
    for (int i = 0; i < 2; ++i) {
      std::ranges::copy(Unpack(word(i < kWords ? 4 + 2 * kWords + i : -1),
                               instruction.number),
                        &b[group][member * 2 + i * 8]);
    }
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const int row = lane / 4 + i / 2 * 8;
      const int column = lane % 4 * 2 + i % 2;
      warp.Write(
          operands[i], lane,
          std::bit_cast<uint32_t>(Dot(a[row], b[column], c[row][column])));
    }
  }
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
  const bool is_shallow = format == kF16 && opcode.Take("m16n8k8");
  EmitForWholeWarp(decoder,
                   is_shallow ? MultiplyAccumulate<1> : MultiplyAccumulate<2>,
                   terms, is_shallow ? 11 : 14, format);
  return format >= 0 && opcode.TakeOneOf({"f16", "bf16", "tf32"}) == format &&
         (is_shallow ||
          opcode.Take(format == kTf32 ? "m16n8k8" : "m16n8k16")) &&
         opcode.TakeAll({"aligned", "row", "col", "f32", "f32"});
}

}  // namespace ingot::emulator
