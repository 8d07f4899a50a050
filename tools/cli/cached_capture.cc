#include "tools/cli/cached_capture.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "compiler/base/environment.h"
#include "compiler/program_key.h"
#include "runtime/format/checksum.h"
#include "runtime/format/container.h"

namespace ingot::cli {
namespace {

namespace fs = std::filesystem;

struct Part {
  const char* tag;
  const char* file;
};

constexpr std::array kParts = {Part{"GRPH", "graph"}, Part{"WGHT", "weights"},
                               Part{"SMAP", "source_map"},
                               Part{"VERD", "verdict"}};

void AddCaptureSources(cache::KeyBuilder& key) {
  const fs::path root =
      fs::absolute(RequiredVariable("INGOT_CAPTURE_MAIN")).parent_path();
  std::set<fs::path> sources;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(
           root, fs::directory_options::follow_directory_symlink)) {
    if (entry.path().extension() == ".py") sources.insert(entry.path());
  }
  for (const fs::path& source : sources) {
    key.Add(source.lexically_relative(root).string(), ReadFile(source));
  }
}

}  // namespace

CachedCapture::CachedCapture(const BuildOptions& options,
                             const TemporaryFolder& folder,
                             cache::Client& cache)
    : folder_(folder), cache_(cache) {
  if (options.capture_key.empty() || !options.verify ||
      !options.weights.paths.empty())
    return;
  const std::optional<cache::Key>& compiler = CompilerIdentity();
  if (!compiler) return;
  cache::KeyBuilder key;
  key.Add("capture by", compiler->View()).Add("of", options.capture_key);
  AddCaptureSources(key);
  key_ = key.Finish();
}

bool CachedCapture::Restore() {
  if (!key_) return false;
  const std::optional<std::string> stored =
      cache_.Find(cache::Content::kCapture, *key_);
  if (!stored) return false;
  const auto sections = format::ReadSections(*stored);
  if (!sections.ok() || !format::VerifyFile(*stored, *sections).ok() ||
      sections->size() != kParts.size()) {
    return false;
  }
  for (size_t i = 0; i < kParts.size(); ++i) {
    WriteFileAtomically(folder_.Path(kParts[i].file), (*sections)[i].bytes());
  }
  return true;
}

void CachedCapture::Store() {
  if (!key_) return;
  std::vector<std::string> files;
  std::vector<format::Section> sections;
  for (const Part& part : kParts) {
    const std::string& bytes =
        files.emplace_back(ReadFile(folder_.Path(part.file)));
    sections.push_back({.tag = part.tag,
                        .required = false,
                        .size = bytes.size(),
                        .checksum = format::Checksum(bytes)});
  }
  std::string stored = format::EncodeHeader(sections);
  for (size_t i = 0; i < files.size(); ++i) {
    stored.resize(sections[i].offset);
    stored += files[i];
  }
  cache_.Add(cache::Content::kCapture, *key_, std::move(stored));
  cache_.Share();
}

}  // namespace ingot::cli
