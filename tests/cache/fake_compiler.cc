// A client of the cache, for tests that need several processes.
//
//   fake_compiler DIRECTORY REMOTE_URL THREADS KERNEL...
//
// A kernel is NAME:SIZE, and its bytes follow from that text. Prints "making
// KERNEL" for each that it has to make, and then its counts as JSON. One whose
// name starts with "held" is not made until standard input ends. Those that
// start with "batched" may be made together. Fails if the cache returns wrong
// bytes.
#include <cstdio>
#include <string>
#include <vector>

#include "cache/client.h"
#include "cache/test_bytes.h"

namespace {

std::string BytesOf(const std::string& kernel) {
  return ingot::cache::RandomBytes(
      std::stoul(kernel.substr(kernel.find(':') + 1)), kernel);
}

std::vector<std::string> Make(std::vector<std::string> kernels) {
  for (std::string& kernel : kernels) {
    std::printf("making %s\n", kernel.c_str());
    std::fflush(stdout);
    while (kernel.starts_with("held") && std::getchar() != EOF) continue;
    kernel = BytesOf(kernel);
  }
  return kernels;
}

}  // namespace

int main(int argc, char** argv) {
  namespace cache = ingot::cache;
  if (argc < 4) return 2;
  const std::vector<std::string> kernels(argv + 4, argv + argc);
  std::vector<cache::Job> jobs;
  jobs.reserve(kernels.size());
  for (const std::string& kernel : kernels) {
    jobs.push_back({.key = cache::KeyBuilder().Add("kernel", kernel).Finish(),
                    .input = kernel,
                    .make = Make,
                    .batch = kernel.starts_with("batched") ? "all" : ""});
  }
  cache::Counts counts;
  const std::vector<std::string> values =
      cache::Client({.directory = argv[1], .remote_url = argv[2]},
                    {.waiting =
                         [] {
                           std::puts("waiting");
                           std::fflush(stdout);
                         }})
          .GetOrMake(jobs, std::stoi(argv[3]), &counts);
  for (size_t i = 0; i < kernels.size(); ++i) {
    if (values[i] != BytesOf(kernels[i])) {
      std::fprintf(stderr, "wrong bytes for %s\n", kernels[i].c_str());
      return 1;
    }
  }
  std::printf(R"({"compiled": %d, "local_hits": %d, "remote_hits": %d})"
              "\n",
              counts.compiled, counts.local_hits, counts.remote_hits);
}
