// Which hosts are reached without the proxy. curl and gRPC each know, but gRPC
// takes the list only from the process's environment.
#ifndef INGOT_CACHE_REMOTE_PROXY_H_
#define INGOT_CACHE_REMOTE_PROXY_H_

#include <string>

namespace ingot::cache {

// `no_proxy` lists domains, addresses and networks with commas, or is `*`.
bool BypassesProxy(const std::string& host, std::string no_proxy);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_PROXY_H_
