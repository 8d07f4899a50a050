#include "cache/remote/proxy.h"

#include <arpa/inet.h>
#include <strings.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <sstream>

namespace ingot::cache {
namespace {

// As the characters 0 and 1. Empty if the text is not an IP address.
std::string BitsOf(const std::string& address) {
  const bool is_v6 = address.find(':') != std::string::npos;
  std::array<unsigned char, 16> bytes{};
  if (inet_pton(is_v6 ? AF_INET6 : AF_INET, address.c_str(), bytes.data()) != 1)
    return "";
  std::string bits(is_v6 ? 128 : 32, '0');
  for (size_t i = 0; i < bits.size(); ++i) {
    if ((bytes[i / 8] << i % 8 & 0x80) != 0) bits[i] = '1';
  }
  return bits;
}

bool IsInNetwork(const std::string& bits, const std::string& network) {
  const size_t slash = network.find('/');
  const std::string base = BitsOf(network.substr(0, slash));
  size_t length = base.size();
  if (slash != std::string::npos) {
    std::from_chars(network.data() + slash + 1, network.data() + network.size(),
                    length);
  }
  return base.size() == bits.size() && bits.starts_with(base.substr(0, length));
}

bool IsInDomain(const std::string& host, const std::string& domain) {
  const std::string name = '.' + host;
  const std::string end = domain.starts_with('.') ? domain : '.' + domain;
  return name.size() >= end.size() &&
         strcasecmp(name.c_str() + (name.size() - end.size()), end.c_str()) ==
             0;
}

}  // namespace

bool BypassesProxy(const std::string& host, std::string no_proxy) {
  const std::string bits = BitsOf(host);
  std::ranges::replace(no_proxy, ',', ' ');
  std::istringstream entries(no_proxy);
  for (std::string entry; entries >> entry;) {
    if (entry == "*" ||
        (bits.empty() ? IsInDomain(host, entry) : IsInNetwork(bits, entry))) {
      return true;
    }
  }
  return false;
}

}  // namespace ingot::cache
