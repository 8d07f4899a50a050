// Pins version 1 of the .ingot format, as docs/file-format.md gives it. Users'
// files hold bytes like these, so they must always load.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>
#include <xxhash.h>

#include <cstddef>
#include <fstream>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/base/error.h"
#include "compiler/pack/code_file.h"
#include "runtime/format/blas_product.h"
#include "runtime/format/container.h"
#include "runtime/format/cpu_levels.h"
#include "runtime/format/little_endian.h"
#include "runtime/program.h"
#include "tests/runtime/handmade.h"

namespace ingot {
namespace {

using format::Opcode;
using ::testing::HasSubstr;

static_assert(static_cast<int>(DType::kBF16) == 3);
static_assert(static_cast<int>(DType::kBool) == 9);
static_assert(static_cast<int>(Opcode::kLe) == 10);
static_assert(static_cast<int>(Opcode::kDerivedAddress) == 28);
static_assert(static_cast<int>(Opcode::kBlasProduct) == 33);
static_assert(static_cast<int>(Opcode::kLoadOrAssertFlag) == 34);
static_assert(static_cast<int>(Opcode::kInputsAreOne) == 36);
static_assert(static_cast<int>(Opcode::kCommitState) == 38);
static_assert(static_cast<int>(Opcode::kOutputIsInput) == 40);
static_assert(static_cast<int>(Opcode::kGrowArena) == 42);
static_assert(format::StatePart::kIndexStep == 4);
static_assert(format::StateAxis::kIndexStride == 2);
static_assert(offsetof(format::BlasProduct, depth) == 24);
static_assert(offsetof(format::BlasProduct, left.is_column_major) == 40);
static_assert(offsetof(format::BlasProduct, right.stride) == 80);
static_assert(offsetof(format::BlasProduct, result) == 96);
static_assert(format::kFewestBlasProductFields == 13);
static_assert(offsetof(format::BlasProduct, bias) == 112);
static_assert(static_cast<int>(format::UnaryMath::kAtanh) == 18);
static_assert(static_cast<int>(format::BinaryMath::kFmod) == 2);
static_assert(offsetof(format::KernelContext, threads) == 8);
static_assert(offsetof(format::KernelContext, unary) == 16);
static_assert(offsetof(format::KernelContext, binary) == 24);

std::string Hex(std::string_view digits) {
  std::string bytes;
  for (size_t i = 0; i < digits.size(); i += 3) {
    bytes += static_cast<char>(
        std::stoi(std::string(digits.substr(i, 2)), nullptr, 16));
  }
  return bytes;
}

// A text or a record.
std::string Sized(const std::string& bytes) {
  std::string length(1, static_cast<char>(bytes.size()));
  if (bytes.size() >= 128) {
    length = {static_cast<char>(bytes.size() | 128),
              static_cast<char>(bytes.size() >> 7)};
  }
  return length + bytes;
}

std::string One(const std::string& item) { return "\1" + item; }

// *arguments[2] = *arguments[0] + *arguments[1], in floats.
std::string Code() {
  return Hex(
      "48 8b 07 f3 0f 10 00 48 8b 47 08 f3 0f 58 00 48 8b 47 10 f3 0f 11 00 "
      "c3");
}

// Up to the preparations. `appended` stands for fields that a later release
// adds to a weight.
std::string FirstFields(const std::string& extents,
                        const std::string& appended = "",
                        const std::string& launch = "19") {
  const std::string no_plan = Sized(Hex("00 00 00 00"));
  const std::string weight =
      Sized(One(Sized("w")) + Hex("00 00 01 02 00 00") + appended);
  const std::string guards =
      Sized(Hex("02 00 d7 04") +                 // Registers: 0, -300.
            Hex("02 10 00 00 00 0e 00 00 00") +  // kInputSize, kGuard.
            Hex("02 02 00") +                    // The list {0}.
            One(Sized("N = {}")));
  const std::string cpu = Sized(
      Hex("03 00 00 00") +                 // Three registers.
      Hex("04 12 00 00 00 13 02 00 00") +  // kInputAddress, kWeightAddress,
      Hex("15 04 00 00 " + launch + " 00 02 00") +  // kOutputAddress, kLaunch.
      Hex("05 00 06 00 02 04") +  // The lists {} and {0, 1, 2}.
      Hex("00"));
  const std::string variant = Sized(
      Sized("f(x)") + One(Sized(Sized("x") + Hex("00") + One(Sized("N")))) +
      One(Sized(Hex("00 00 00"))) +  // The output: no name, f32, rank 0.
      Hex("00") + One(Sized("N > 0")) + Sized("{}") + guards + cpu + no_plan);
  const std::string cpu_kernel = Sized(Sized("k") + Hex(extents));
  const std::string cuda_kernel =
      Sized(Sized("c") + One(Sized(Hex("b4 01 01 00 03"))));
  const std::string no_preparation = Sized(Hex("00") + no_plan);
  return Sized("graph") + Sized("guard") + One(weight) + Hex("00") +
         One(Sized(Sized("f") + One(variant))) + One(cpu_kernel) +
         One(cuda_kernel) + no_preparation + no_preparation;
}

std::string Metadata(const std::string& appended = "",
                     const std::string& launch = "19") {
  const std::string no_loading = Sized(Hex("00 00 00 00"));
  const std::string target =
      Sized(Sized("x86_64") + Hex("06") + Sized("cx16") + Sized("popcnt") +
            Sized("sse3") + Sized("sse4.1") + Sized("sse4.2") + Sized("ssse3"));
  return FirstFields("00 18 00 00 00 00 01 00 18", appended, launch) +
         no_loading + One(target);
}

struct Part {
  std::string tag;
  std::string bytes;
  uint32_t flags = 1;
};

std::vector<Part> Parts(const std::string& metadata = Metadata()) {
  return {{"META", metadata},
          {"CODE", Code()},
          {"CUDA", std::string("ptx") + '\0'},
          {"DATA", Hex("00 00 20 40") + std::string(60, '\0')}};  // 2.5
}

std::string File(const std::vector<Part>& parts = Parts(),
                 uint32_t version = 1) {
  const auto checksum = [](const std::string& bytes) {
    return uint64_t{XXH64(bytes.data(), bytes.size(), 0)};
  };
  std::string file(24 + 32 * parts.size() + 8, '\0');
  std::string table;
  for (const Part& part : parts) {
    file.append(-file.size() % 64, '\0');
    table += part.tag;
    format::AppendLittle(table, part.flags);
    format::AppendLittle(table, uint64_t{file.size()});
    format::AppendLittle(table, uint64_t{part.bytes.size()});
    format::AppendLittle(table, checksum(part.bytes));
    file += part.bytes;
  }
  std::string header = Hex("89 49 4e 47 4f 54 0d 0a");
  format::AppendLittle(header, version);
  format::AppendLittle(header, static_cast<uint32_t>(parts.size()));
  format::AppendLittle(header, uint64_t{file.size()});
  header += table;
  format::AppendLittle(header, checksum(header));
  return file.replace(0, header.size(), header);
}

format::Description Description() {
  format::Variant variant{
      "f(x)", {{"x", DType::kF32, {"N"}}}, {{}}, {}, {"N > 0"}, "{}"};
  variant.guards = {
      {0, -300}, {{Opcode::kInputSize}, {Opcode::kGuard}}, {1, 0}, {"N = {}"}};
  variant.cpu = {{0, 0, 0},
                 {{Opcode::kInputAddress},
                  {Opcode::kWeightAddress, 1},
                  {Opcode::kOutputAddress, 2},
                  {Opcode::kLaunch, 0, 1}},
                 {0, 3, 0, 1, 2}};
  return {.graph_hash = "graph",
          .guard_hash = "guard",
          .weights = {{.names = {"w"}, .shape = {1}}},
          .entries = {{"f", {variant}}},
          .cpu_kernels = {{"k", {Code()}}},
          .cuda_kernels = {{"c", {{90, true, "ptx"}}}},
          .cpu_targets = {format::TargetOf("x86_64", CpuLevel::kBaseline)}};
}

Result<Program> Load(const std::string& file, const Options& options = {}) {
  const std::string path = testing::SaveFile(file);
  Result<Program> program = Program::Load(path, options);
  unlink(path.c_str());
  return program;
}

float AddToOne(const std::string& file) {
  const float one = 1;
  Instance instance = Load(file)->NewInstance().value();
  return *instance.Call("f", {View<const float>(&one, {1})})
              ->at(0)
              .data_as<float>();
}

void ExpectRefusal(const std::string& file, StatusCode code,
                   const char* words) {
  const Status status = Load(file).status();
  EXPECT_EQ(status.code(), code) << status.message();
  EXPECT_THAT(status.message(), HasSubstr(words));
}

TEST(FileFormat, TheDocumentedBytesRun) {
  EXPECT_EQ(AddToOne(File()), 3.5);
  EXPECT_TRUE(Load(File())->VerifyWeights().ok());
}

TEST(FileFormat, TheWriterGivesTheDocumentedBytes) {
  EXPECT_EQ(testing::ProgramFile(Description(), Parts().back().bytes), File());
}

TEST(FileFormat, OptionalAdditionsAreSkipped) {
  std::vector<Part> parts = Parts(Metadata("new") + "more");
  parts.push_back({"NOTE", "anything", 0});
  EXPECT_EQ(AddToOne(File(parts)), 3.5);
}

TEST(FileFormat, LastFieldsMayBeLeftOut) {
  const std::string metadata = FirstFields("00 18");
  const size_t preparations = 14;
  EXPECT_EQ(
      AddToOne(File(Parts(metadata.substr(0, metadata.size() - preparations)))),
      3.5);
}

TEST(FileFormat, WithNoListOfTargetsTheThreeExtentsAreLevelsOfX86) {
  std::vector<Part> parts = Parts(FirstFields("00 18 40 00 40 00"));
  parts[1].bytes += std::string(40, '\xcc');
  EXPECT_EQ(AddToOne(File(parts)), 3.5);
  EXPECT_EQ(Load(File(parts))->description().cpu_targets,
            Description().cpu_targets);
  parts[0].bytes = FirstFields("00 00 00 00 00 18");
  EXPECT_THAT(
      Load(File(parts), {.max_cpu_level = CpuLevel::kAvx2}).status().message(),
      HasSubstr("no code for this CPU: its variant avx512"));
}

TEST(FileFormat, OnlyCodeThatThisCpuCanRunIsChosen) {
  const std::string trap = "\xcc";
  format::Description description = Description();
  description.cpu_targets = {{"aarch64", {"neon"}},
                             {"x86_64", {"sse3", "unheard_of"}},
                             {"x86_64", {"sse3"}}};
  description.cpu_kernels[0].code = {trap, trap, Code()};
  EXPECT_EQ(AddToOne(testing::ProgramFile(description, Parts().back().bytes)),
            3.5);
}

TEST(FileFormat, CodeForAnotherArchitectureIsRefusedByName) {
  format::Description description = Description();
  description.cpu_targets = {{"aarch64", {"neon"}}};
  const std::string file =
      testing::ProgramFile(description, Parts().back().bytes);
  ExpectRefusal(file, StatusCode::kUnsupported,
                "built for aarch64, and this machine is x86_64");
  // A reader that knows only the three extents must find no code in them.
  EXPECT_THAT(file, HasSubstr(Sized("k") + Hex("00 00 00 00 00 00 01 00 18")));
}

TEST(FileFormat, AKernelNeedsCodeForEachTarget) {
  const std::string targets = Sized("") + One(Sized(Sized("x86_64")));
  ExpectRefusal(File(Parts(FirstFields("00 18") + targets)),
                StatusCode::kCorrupt, "does not match the CPU targets");
  ExpectRefusal(
      File(Parts(FirstFields("00 00 00 00 00 00 01 00 00") + targets)),
      StatusCode::kCorrupt, "a kernel is out of place");
}

TEST(FileFormat, WhatNeedsANewerReaderSaysSo) {
  ExpectRefusal(File(Parts(), 2), StatusCode::kUnsupported,
                "its format is version 2");
  std::vector<Part> parts = Parts();
  parts.push_back({"GRAD", "anything"});
  ExpectRefusal(File(parts), StatusCode::kUnsupported,
                "needs the section GRAD; upgrade");
  ExpectRefusal(File(Parts(Metadata("", "7f"))), StatusCode::kUnsupported,
                "it uses opcode 127");
}

TEST(FileFormat, EveryTruncationIsRefused) {
  const std::string file = File();
  for (size_t size = 0; size < file.size(); ++size) {
    ExpectRefusal(file.substr(0, size), StatusCode::kCorrupt,
                  "it is truncated");
  }
  ExpectRefusal(file + "\n", StatusCode::kCorrupt, "where it should have");
}

TEST(FileFormat, EveryChangedByteIsRefused) {
  std::vector<Part> parts = Parts();
  parts.insert(parts.end() - 1, {"GRPH", "anything", 0});
  const std::string file = File(parts);
  ASSERT_TRUE(Load(file).ok());
  for (size_t at = 0; at < file.size(); ++at) {
    std::string changed = file;
    changed[at] ^= 1 << at % 8;
    EXPECT_FALSE(Load(changed).ok()) << at;
  }
}

TEST(FileFormat, OnlyAMappedProgramShowsWritesToItsFile) {
  const std::string path = testing::SaveFile(File());
  const Program read = Program::Load(path).value();
  const Program mapped = Program::Load(path, {.map_file = true}).value();
  std::vector<Part> parts = Parts();
  parts.back().bytes[2] = '\x60';  // 3.5
  std::ofstream(path, std::ios::in | std::ios::binary) << File(parts);
  EXPECT_EQ(*read.ReadWeight("w")->data_as<float>(), 2.5);
  EXPECT_EQ(*mapped.ReadWeight("w")->data_as<float>(), 3.5);
  EXPECT_EQ(mapped.VerifyWeights().code(), StatusCode::kCorrupt);
}

TEST(FileFormat, OfAMappedFileOnlyThePaddingIsNeverChecked) {
  const std::string file = File();
  std::vector<bool> counts(file.size());
  std::fill_n(counts.begin(), 24 + 4 * 32 + 8, true);
  for (const format::Section& section : format::ReadSections(file).value()) {
    std::fill_n(counts.begin() + section.offset, section.size, true);
  }
  for (size_t at = 0; at < file.size(); ++at) {
    std::string changed = file;
    changed[at] ^= 4;
    const Result<Program> program = Load(changed, {.map_file = true});
    EXPECT_EQ(program.ok() && program->VerifyWeights().ok(), !counts[at]) << at;
  }
}

TEST(FileFormat, OtherFilesAreNamedForWhatTheyAreNot) {
  ExpectRefusal("PK\3\4 a zip archive", StatusCode::kCorrupt,
                "not an Ingot program");
  EXPECT_THAT(Program::Load("absent.ingot").status().message(),
              HasSubstr("cannot read absent.ingot: No such file"));
  EXPECT_THAT(Program::Load(".").status().message(),
              HasSubstr("not a regular file"));
}

TEST(FileFormat, WeightsOfTheWrongSizeAreRefused) {
  std::vector<Part> parts = Parts();
  parts.back().bytes.resize(4);
  ExpectRefusal(File(parts), StatusCode::kCorrupt, "of the wrong size");
}

// The reader and the writer share these checks.
TEST(FileFormat, PlansThatPointOutsideAreInvalid) {
  using Change = std::function<void(format::Description&, format::Variant&)>;
  const std::vector<Change> changes = {
      [](auto&, auto& variant) { variant.cpu.instructions[0].a = 3; },
      [](auto&, auto& variant) { variant.cpu.instructions[0].b = 1; },
      [](auto&, auto& variant) { variant.cpu.instructions[1].b = -1; },
      [](auto&, auto& variant) { variant.cpu.instructions[2].c = 1; },
      [](auto&, auto& variant) { variant.cpu.instructions[3].a = 1; },
      [](auto&, auto& variant) { variant.cpu.lists[1] = 4; },
      [](auto&, auto& variant) {
        variant.cpu.instructions[0] = {Opcode::kJump, 5};
      },
      [](auto&, auto& variant) {
        variant.cpu.instructions[0] = {Opcode::kDerivedAddress};
      },
      [](auto& all, auto& variant) {
        all.states = all.weights;
        variant.cpu.instructions[0] = {Opcode::kSaveState, 0, 1};
      },
      [](auto&, auto& variant) {
        variant.cpu.instructions[0] = {Opcode::kLoadSize, 0, 3};
      },
      [](auto&, auto& variant) {
        variant.cpu.instructions[0] = {Opcode::kGrowArena, 0, 1, 0};
      },
      [](auto&, auto& variant) { variant.guards.instructions[0].c = 1; },
      [](auto&, auto& variant) {
        variant.guards.instructions[0] = {Opcode::kWeightAddress};
      },
      [](auto&, auto& variant) { variant.guards.messages.clear(); },
      [](auto&, auto& variant) { variant.written_inputs = {1}; },
      [](auto& all, auto& variant) { all.prepare_cpu.plan = variant.cpu; },
      [](auto& all, auto&) { all.prepare_cuda.buffers = 1; },
      [](auto& all, auto&) { all.cpu_targets.clear(); },
      [](auto& all, auto&) { all.weights[0].shape = {1LL << 32, 1LL << 32}; },
      [](auto& all, auto&) {
        all.weights[0].layout = format::Layout::kPanelsOfRows;
      },
  };
  for (size_t i = 0; i < changes.size(); ++i) {
    format::Description description = Description();
    changes[i](description, description.entries[0].variants[0]);
    EXPECT_THROW(pack::SerializeCode(description), InternalError) << i;
  }
}

TEST(FileFormat, ABlasProductNeedsCudaItsWholeListAndATypeThatSuits) {
  const auto write = [](format::Plan format::Variant::* device, DType dtype,
                        int32_t fields, int32_t in_tf32) {
    format::Description description = Description();
    format::Plan& plan = description.entries[0].variants[0].*device;
    plan = {{0},
            {{Opcode::kBlasProduct, static_cast<int32_t>(dtype), 0, in_tf32}},
            std::vector<int32_t>(16)};
    plan.lists[0] = fields;
    pack::SerializeCode(description);
  };
  const auto cuda = &format::Variant::cuda;
  EXPECT_NO_THROW(write(cuda, DType::kF32, 13, 1));
  EXPECT_NO_THROW(write(cuda, DType::kBF16, 15, 0));
  EXPECT_THROW(write(cuda, DType::kBF16, 14, 0), InternalError);
  EXPECT_THROW(write(&format::Variant::cpu, DType::kF32, 13, 0), InternalError);
  EXPECT_THROW(write(cuda, DType::kF32, 12, 0), InternalError);
  EXPECT_THROW(write(cuda, DType::kF32, 13, 2), InternalError);
  EXPECT_THROW(write(cuda, DType::kF16, 13, 1), InternalError);
  EXPECT_THROW(write(cuda, DType::kF64, 13, 0), InternalError);
}

}  // namespace
}  // namespace ingot
