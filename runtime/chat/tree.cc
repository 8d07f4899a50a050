#include "runtime/chat/tree.h"

#include <cstring>

namespace ingot::chat_internal {
namespace {

// Takes one node from the front of `bytes`. The shape of the tree is trusted,
// as it is part of the program.
bool ReadNode(std::string_view& bytes, Node& node) {
  struct {
    uint32_t kind, line, text_size, children;
  } header;
  if (bytes.size() < sizeof(header)) return false;
  std::memcpy(&header, bytes.data(), sizeof(header));
  bytes.remove_prefix(sizeof(header));
  if (header.kind > static_cast<uint32_t>(Kind::kContinue) ||
      header.text_size > bytes.size() || header.children > bytes.size()) {
    return false;
  }
  node.kind = static_cast<Kind>(header.kind);
  node.line = header.line;
  node.text = bytes.substr(0, header.text_size);
  bytes.remove_prefix(header.text_size);
  node.children.resize(header.children);
  for (Node& child : node.children) {
    if (!ReadNode(bytes, child)) return false;
  }
  return true;
}

}  // namespace

Result<Tree> ReadTree(std::string_view bytes) {
  Tree tree;
  if (!ReadNode(bytes, tree.root) || !ReadNode(bytes, tree.attributes) ||
      !bytes.empty()) {
    return Status(StatusCode::kCorrupt,
                  "these bytes are not a prepared chat template");
  }
  return tree;
}

}  // namespace ingot::chat_internal
