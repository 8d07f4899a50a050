// A minimum cut, by augmenting paths.

#ifndef COMPILER_AUTODIFF_MIN_CUT_H_
#define COMPILER_AUTODIFF_MIN_CUT_H_

#include <cstdint>
#include <limits>
#include <vector>

namespace ingot::autodiff {

class Network {
 public:
  static constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max() / 2;

  explicit Network(int vertices) : edges_of_(vertices), visits_(vertices) {}

  void Connect(int from, int to, int64_t capacity = kUnlimited);

  // The sink's side of the least cut that parts it from all sources; of equal
  // cuts, the one nearest the sink. Each path must have a limited edge.
  std::vector<bool> Cut(const std::vector<int>& sources, int sink);

 private:
  struct Edge {
    int to;
    int64_t spare;
  };
  struct Visit {
    int search = 0;
    int edge = 0;
  };

  bool Augment(int source, int sink);

  std::vector<Edge> edges_;  // Each is next to its reverse, at `number ^ 1`.
  std::vector<std::vector<int>> edges_of_;
  std::vector<Visit> visits_;
  int searches_ = 0;
};

}  // namespace ingot::autodiff

#endif  // COMPILER_AUTODIFF_MIN_CUT_H_
