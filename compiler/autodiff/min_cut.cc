#include "compiler/autodiff/min_cut.h"

#include <algorithm>

namespace ingot::autodiff {

void Network::Connect(int from, int to, int64_t capacity) {
  edges_of_[from].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({to, capacity});
  edges_of_[to].push_back(static_cast<int>(edges_.size()));
  edges_.push_back({from, 0});
}

bool Network::Augment(int source, int sink) {
  std::vector<int> queue = {source};
  visits_[source].search = ++searches_;
  for (size_t i = 0; i < queue.size() && visits_[sink].search != searches_;
       ++i) {
    for (const int number : edges_of_[queue[i]]) {
      const Edge& edge = edges_[number];
      if (edge.spare == 0 || visits_[edge.to].search == searches_) continue;
      visits_[edge.to] = {searches_, number};
      queue.push_back(edge.to);
    }
  }
  if (visits_[sink].search != searches_) return false;
  std::vector<int> path;
  int64_t flow = kUnlimited;
  for (int at = sink; at != source; at = edges_[path.back() ^ 1].to) {
    path.push_back(visits_[at].edge);
    flow = std::min(flow, edges_[path.back()].spare);
  }
  for (const int number : path) {
    edges_[number].spare -= flow;
    edges_[number ^ 1].spare += flow;
  }
  return true;
}

std::vector<bool> Network::Cut(const std::vector<int>& sources, int sink) {
  // A source that has lost its last path never gains another.
  for (const int source : sources) {
    while (Augment(source, sink)) {
    }
  }
  std::vector<bool> reaches_sink(edges_of_.size());
  reaches_sink[sink] = true;
  for (std::vector<int> pending = {sink}; !pending.empty();) {
    const int vertex = pending.back();
    pending.pop_back();
    for (const int number : edges_of_[vertex]) {
      const int from = edges_[number].to;
      if (edges_[number ^ 1].spare == 0 || reaches_sink[from]) continue;
      reaches_sink[from] = true;
      pending.push_back(from);
    }
  }
  return reaches_sink;
}

}  // namespace ingot::autodiff
