#include "compiler/pack/pack.h"

#include <deque>
#include <string_view>

#include "compiler/base/error.h"
#include "compiler/base/output_file.h"
#include "compiler/pack/object_file.h"
#include "compiler/pack/or_throw.h"
#include "compiler/pack/weight_source.h"
#include "runtime/format/checksum.h"

namespace ingot::pack {
namespace {

format::Section DescribeWeights(const WeightSource& weights) {
  format::Section section;
  section.tag = format::kWeightsTag;
  format::Checksummer checksummer;
  weights.Stream([&](std::string_view piece) {
    checksummer.Add(piece);
    section.size += piece.size();
  });
  section.checksum = checksummer.Finish();
  return section;
}

format::Section Describe(std::string_view tag, std::string_view bytes,
                         bool required) {
  return {.tag = std::string(tag),
          .required = required,
          .size = bytes.size(),
          .checksum = format::Checksum(bytes),
          .data = bytes.data()};
}

void WriteProgram(PackedProgram program, std::string_view graph,
                  OutputFile& file) {
  if (!graph.empty()) {
    program.sections.insert(program.sections.end() - 1,
                            Describe(kGraphTag, graph, /*required=*/false));
    program.header = EncodeHeader(program.sections);
  }
  file.Append(program.header);
  for (const format::Section& section : program.sections) {
    file.PadTo(section.offset);
    program.write_section(section, file);
  }
}

}  // namespace

void Pack(const PackRequest& request) {
  if (!request.object_path.empty() && request.symbol.empty()) {
    throw InternalError("an object file needs a symbol");
  }
  PackedProgram program;
  program.sections = OrThrow(format::ReadSections(request.code));
  for (const format::Section& section : program.sections) {
    OrThrow(VerifySection(section));
  }
  program.metadata = OrThrow(ReadMetadata(program.sections));

  const WeightSource weights(program.metadata.description,
                             request.captured_weights_path, request.weights);
  if (!weights.zeros().empty()) {
    program.sections.push_back(
        Describe(format::kZerosTag, weights.zeros(), /*required=*/true));
  }
  program.sections.push_back(DescribeWeights(weights));
  program.header = EncodeHeader(program.sections);
  program.write_section = [&](const format::Section& section,
                              OutputFile& file) {
    if (section.tag != format::kWeightsTag) return file.Append(section.bytes());
    weights.Stream([&](std::string_view piece) { file.Append(piece); });
  };

  std::deque<OutputFile> files;
  if (!request.program_path.empty()) {
    WriteProgram(program, request.graph,
                 files.emplace_back(request.program_path));
  }
  if (!request.object_path.empty()) {
    WriteObject(program, request.symbol,
                files.emplace_back(request.object_path));
  }
  for (OutputFile& file : files) file.Close();
  for (OutputFile& file : files) file.Commit();
}

}  // namespace ingot::pack
