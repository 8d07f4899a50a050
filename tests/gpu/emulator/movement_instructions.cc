// mov, cvta, ld, st, ldmatrix and cp.async.

#include <algorithm>
#include <cstring>

#include "tests/gpu/emulator/lanewise.h"

namespace ingot::emulator {
namespace {

enum AccessDetail : uint8_t { kSpace, kIsSigned, kIsReadOnly };

// Checks one lane's access, and returns its bytes.
template <bool kWrites>
std::byte* Access(Warp& warp, int lane, Space space, uint64_t address,
                  unsigned bytes) {
  Require((address & (bytes - 1)) == 0, CUDA_ERROR_MISALIGNED_ADDRESS,
          "misaligned address");
  if (space == Space::kGeneric) {
    space = Space::kGlobal;
    if (address >= kSharedWindow && address < kGlobalWindow) {
      space = address < kLocalWindow ? Space::kShared : Space::kLocal;
      address -= address < kLocalWindow ? kSharedWindow : kLocalWindow;
    }
  }
  if (space == Space::kParameter) return warp.parameters->At(address, bytes);
  if (space == Space::kLocal) {
    Require(warp.local != nullptr, CUDA_ERROR_ILLEGAL_ADDRESS,
            "the kernel has no local memory");
    return warp.local[lane].At(address, bytes);
  }
  if (warp.counts != nullptr && space == Space::kShared) {
    warp.counts->NoteShared(lane, address, bytes);
  } else if (warp.counts != nullptr) {
    warp.counts->NoteGlobal(address, kWrites);
  }
  Region& region = space == Space::kShared
                       ? *warp.shared
                       : warp.global->Find(address, &address);
  std::byte* const found = region.At(address, bytes);
  region.history.Note<kWrites>(warp.global->clock(), warp.first_thread + lane,
                               address, bytes);
  return found;
}

void EndInstruction(const Warp& warp) {
  if (warp.counts != nullptr) warp.counts->EndInstruction();
}

// The operands are the elements, then the address.
template <typename T, bool kWrites>
void Transfer(const Instruction& instruction, Warp& warp, Mask lanes) {
  const Operand* const operands = instruction.operands.data();
  const size_t count = instruction.operands.size() - 1;
  const auto space = static_cast<Space>(instruction.details[kSpace]);
  const bool is_signed = instruction.details[kIsSigned] != 0;
  const uint64_t address_mask = operands[count].is_wide ? ~uint64_t{0} : ~0U;
  ForEachLane(lanes, [&](int lane) {
    const uint64_t address =
        (warp.Read(operands[count], lane) + instruction.number) & address_mask;
    auto* elements = reinterpret_cast<T*>(
        Access<kWrites>(warp, lane, space, address, count * sizeof(T)));
    if (instruction.details[kIsReadOnly] != 0) {
      uint64_t offset = 0;
      Region& region = warp.global->Find(address, &offset);
      region.history.RequireUnwritten(warp.global->clock(), offset);
    }
    for (size_t i = 0; i < count; ++i) {
      if (kWrites) {
        elements[i] = static_cast<T>(warp.Read(operands[i], lane));
      } else if (is_signed) {
        warp.Write(operands[i], lane,
                   static_cast<std::make_signed_t<T>>(elements[i]));
      } else {
        warp.Write(operands[i], lane, elements[i]);
      }
    }
  });
  EndInstruction(warp);
}

uint32_t SharedAddress(const Instruction& instruction, const Warp& warp,
                       int operand, int lane) {
  return static_cast<uint32_t>(warp.Read(instruction.operands[operand], lane) +
                               instruction.number);
}

// Operands: a word of each of four 8x8 matrices, then the address of a row.
template <bool kTransposes>
void LoadMatrices(const Instruction& instruction, Warp& warp, Mask /*all*/) {
  uint16_t rows[kLanes][8];
  for (int lane = 0; lane < kLanes; ++lane) {
    std::memcpy(rows[lane],
                Access<false>(warp, lane, Space::kShared,
                              SharedAddress(instruction, warp, 4, lane), 16),
                16);
  }
  EndInstruction(warp);
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int i = 0; i < 4; ++i) {
      const auto half = [&](int n) -> uint32_t {
        const int column = lane % 4 * 2 + n;
        return kTransposes ? rows[8 * i + column][lane / 4]
                           : rows[8 * i + lane / 4][column];
      };
      warp.Write(instruction.operands[i], lane, half(0) | half(1) << 16);
    }
  }
}

bool DecodeMatrixLoad(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  std::vector<Operand> operands;
  for (const Term& term : terms.at(0).items)
    operands.push_back(decoder.BindExactly(term, false));
  operands.push_back(decoder.Bind({.name = terms.at(1).name}, true));
  Instruction& instruction = decoder.Emit(
      opcode.Take("trans") ? LoadMatrices<true> : LoadMatrices<false>,
      operands);
  instruction.flow = Flow::kWholeWarp;
  instruction.number = terms[1].number;
  return operands.size() == 5 &&
         opcode.TakeAll({"sync", "aligned", "m8n8", "x4", "shared", "b16"});
}

// Operands: the target, the source, and how many of the 16 bytes are not zeros.
// The copy may land at any time, so until its wait the target holds poison.
void StartCopy(const Instruction& instruction, Warp& warp, Mask lanes) {
  ForEachLane(lanes, [&](int lane) {
    PendingCopy& copy =
        warp.copies.emplace_back(lane, warp.committed_groups[lane],
                                 SharedAddress(instruction, warp, 0, lane));
    const auto count =
        static_cast<uint32_t>(warp.Read(instruction.operands[2], lane));
    Require(count == 0 || count == 16, CUDA_ERROR_NOT_SUPPORTED,
            "a partial cp.async is not emulated");
    if (count > 0) {
      std::memcpy(copy.data.data(),
                  Access<false>(warp, lane, Space::kGlobal,
                                warp.Read(instruction.operands[1], lane), 16),
                  16);
    }
    std::fill_n(Access<true>(warp, lane, Space::kShared, copy.target, 16), 16,
                kPoison);
  });
  EndInstruction(warp);
}

// A copy of one byte, whose target is never read.
void Prefetch(const Instruction& instruction, Warp& warp, Mask lanes) {
  ForEachLane(lanes, [&](int lane) {
    warp.global->At(warp.Read(instruction.operands[0], lane), 1);
  });
}

void CommitCopies(const Instruction& /*instruction*/, Warp& warp, Mask lanes) {
  ForEachLane(lanes, [&](int lane) { ++warp.committed_groups[lane]; });
}

// `number` groups may stay under way.
void AwaitCopies(const Instruction& instruction, Warp& warp, Mask lanes) {
  std::erase_if(warp.copies, [&](const PendingCopy& copy) {
    if ((lanes >> copy.lane & 1) == 0 ||
        warp.committed_groups[copy.lane] - copy.group <= instruction.number)
      return false;
    warp.shared->history.Note<true>(
        warp.global->clock(), warp.first_thread + copy.lane, copy.target, 16);
    std::ranges::copy(copy.data, warp.shared->At(copy.target, 16));
    return true;
  });
}

bool DecodeAsyncCopy(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  if (opcode.Take("commit_group")) {
    decoder.Emit(CommitCopies, {});
  } else if (opcode.Take("wait_group")) {
    decoder.Emit(AwaitCopies, {}).number = terms.at(0).number;
  } else if (opcode.Take("ca")) {
    decoder.Emit(Prefetch, {decoder.Bind({.name = terms.at(1).name}, true)});
    return terms.at(2).number == 4 && terms.at(3).number == 1 &&
           opcode.TakeAll({"shared", "global"});
  } else {
    decoder
        .Emit(StartCopy, {decoder.Bind({.name = terms.at(0).name}, true),
                          decoder.Bind({.name = terms.at(1).name}, true),
                          decoder.Bind(terms.at(3), false)})
        .number = terms[0].number;
    return terms[1].number == 0 && terms[2].number == 16 &&
           opcode.TakeAll({"cg", "shared", "global"});
  }
  return true;
}

template <bool kWrites>
bool DecodeTransfer(Opcode& opcode, const Term& data, const Term& address,
                    Decoder& decoder) {
  const bool is_read_only = !kWrites && opcode.Take("nc");
  const int named = opcode.TakeOneOf({"global", "shared", "local", "param"});
  Space space = named < 0 ? Space::kGeneric : static_cast<Space>(named);
  if (opcode.Take("const")) space = Space::kGlobal;
  // A called function's parameters are kept in local memory.
  if (space == Space::kParameter) {
    space = decoder.SpaceOf(address).value_or(space);
  }
  const std::string type = opcode.TakeType();
  const int bytes = TypeBytes(type);
  const Terms elements = data.is_list ? data.items : Terms{data};
  if (bytes == 0 || (elements.size() > 1 &&
                     !opcode.Take("v" + std::to_string(elements.size())))) {
    return false;
  }
  std::vector<Operand> operands;
  for (const Term& term : elements) {
    operands.push_back(decoder.Bind(term, bytes == 8));
  }
  operands.push_back(decoder.Bind({.name = address.name}, true));
  constexpr std::array<Handler, 4> kHandlers = {
      Transfer<uint8_t, kWrites>, Transfer<uint16_t, kWrites>,
      Transfer<uint32_t, kWrites>, Transfer<uint64_t, kWrites>};
  Instruction& instruction = decoder.Emit(
      kHandlers[std::countr_zero(static_cast<unsigned>(bytes))], operands);
  instruction.number = address.number;
  instruction.details = {static_cast<uint8_t>(space), type[0] == 's',
                         is_read_only};
  return true;
}

// The operands are the whole, then its parts of `number` bits each.
template <bool kPacks>
void MoveParts(const Instruction& instruction, Warp& warp, Mask lanes) {
  const std::vector<Operand>& operands = instruction.operands;
  const uint64_t mask = (uint64_t{1} << instruction.number) - 1;
  ForEachLane(lanes, [&](int lane) {
    uint64_t whole = kPacks ? 0 : warp.Read(operands[0], lane);
    for (size_t i = 1; i < operands.size(); ++i) {
      const uint64_t shift = (i - 1) * instruction.number;
      if (kPacks) {
        whole |= (warp.Read(operands[i], lane) & mask) << shift;
      } else {
        warp.Write(operands[i], lane, whole >> shift & mask);
      }
    }
    if (kPacks) warp.Write(operands[0], lane, whole);
  });
}

bool DecodeMove(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const std::string type = opcode.TakeType();
  const int bytes = TypeBytes(type);
  const bool packs = terms.at(1).is_list;
  if (packs || terms[0].is_list) {
    std::vector<Operand> operands = {
        decoder.BindExactly(terms[packs ? 0 : 1], bytes == 8)};
    const Terms& parts = terms[packs ? 1 : 0].items;
    for (const Term& part : parts)
      operands.push_back(decoder.Bind(part, false));
    decoder.Emit(packs ? MoveParts<true> : MoveParts<false>, operands).number =
        size_t{8} * bytes / parts.size();
  } else if (type == "pred") {
    EmitLanewise(decoder, terms, [](bool a) { return a; });
  } else if (bytes == 8) {
    EmitLanewise(decoder, terms, [](uint64_t a) { return a; });
  } else {
    EmitLanewise(decoder, terms, [](uint32_t a) { return a; });
  }
  return bytes != 0;
}

bool DecodeAddressConversion(Opcode& opcode, Terms terms, Decoder& decoder) {
  constexpr std::array<uint64_t, 4> kWindows = {0, 0, kSharedWindow,
                                                kLocalWindow};
  const int space = opcode.TakeOneOf({"global", "const", "shared", "local"});
  if (space < 0 || !opcode.Take("u64")) return false;
  terms.push_back(
      {.number = opcode.Take("to") ? 0 - kWindows[space] : kWindows[space]});
  EmitLanewise(decoder, terms, [](uint64_t a, uint64_t b) { return a + b; });
  return true;
}

}  // namespace

bool DecodeMovement(Opcode& opcode, const Terms& terms, Decoder& decoder) {
  const std::string& name = opcode.name();
  if (name == "mov") return DecodeMove(opcode, terms, decoder);
  if (name == "cvta") return DecodeAddressConversion(opcode, terms, decoder);
  if (name == "ldmatrix") return DecodeMatrixLoad(opcode, terms, decoder);
  if (name == "cp")
    return opcode.Take("async") && DecodeAsyncCopy(opcode, terms, decoder);
  if (name == "ld") {
    return DecodeTransfer<false>(opcode, terms.at(0), terms.at(1), decoder);
  }
  return name == "st" &&
         DecodeTransfer<true>(opcode, terms.at(1), terms.at(0), decoder);
}

}  // namespace ingot::emulator
