# shellcheck shell=bash
# Finds the pinned environments and installs them on first need. Source this.
#
# An environment is complete exactly when its marker exists. The marker holds
# the lock's digest and is written last, so an interrupted install is redone.

INGOT_ROOT=$(cd "${BASH_SOURCE[0]%/*}/../.." && pwd -P)
INGOT_MARKER=ingot-lock-digest

die() {
  echo "ingot: $*" >&2
  exit 1
}

# Prints the folder that holds everything Ingot installs for this user.
ingot_home() {
  # Without HOME, the tilde falls back on the password database.
  local user_home=~
  realpath -m "${INGOT_HOME:-${XDG_CACHE_HOME:-$user_home/.cache}/ingot}"
}

lock_digest() {
  local lock=$INGOT_ROOT/third_party/locks/$1.lock digest
  [[ -f $lock ]] || die "there is no environment named '$1' ($lock is missing)"
  digest=$(sha256sum <"$lock")
  echo "${digest%% *}"
}

# Prints where environment $1 is or will be, without installing it.
environment_prefix() {
  local digest
  digest=$(lock_digest "$1") || exit
  echo "$(ingot_home)/envs/$1-${digest:0:12}"
}

# Prints where environment $1 is, installing it first if need be.
require_environment() {
  local prefix
  prefix=$(environment_prefix "$1") || exit
  if [[ ! -f $prefix/$INGOT_MARKER ]]; then
    "$INGOT_ROOT/tools/setup/install" "$1" >&2 </dev/null || exit
  fi
  echo "$prefix"
}
