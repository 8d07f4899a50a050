// Reads .netrc files. curl can too, but only for its own requests, not gRPC's.
#ifndef INGOT_CACHE_REMOTE_NETRC_H_
#define INGOT_CACHE_REMOTE_NETRC_H_

#include <string>

namespace ingot::cache {

// "user:password" of the first entry for `host`, or an empty string. A
// `default` entry is ignored: it would go to any host that a workspace names.
std::string FindInNetrc(const std::string& text, const std::string& host);

}  // namespace ingot::cache

#endif  // INGOT_CACHE_REMOTE_NETRC_H_
