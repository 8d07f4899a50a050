# shellcheck shell=bash
# Keeps copies of built programs fresh, calling Bazel only when a source has
# changed. Source this after environments.sh.

# Prints the folder of this checkout's copies. They outlive `bazel clean`.
built_folder() {
  local checkout
  checkout=$(sha256sum <<<"$INGOT_ROOT")
  echo "$(ingot_home)/built/${checkout:0:12}"
}

# Digests the names, sizes and times of what a build of folders $@ can read.
source_fingerprint() (
  cd "$INGOT_ROOT" || exit
  find .bazelrc third_party "$@" -type f \
    ! -name '*.py' ! -name '*.pyc' ! -name '*.md' ! -name '*_test.cc' \
    -printf '%p %s %T@\n' | LC_ALL=C sort | sha256sum
)

# Usage: refresh_built STAMP_NAME "SOURCE_FOLDER..." PACKAGE:FILE...
refresh_built() (
  local folder stamp sources fingerprint target copy
  [[ ${INGOT_NO_BUILD:-} == 1 ]] && return
  folder=$(built_folder)
  stamp=$folder/$1.stamp
  read -ra sources <<<"$2"
  shift 2
  fingerprint=$(source_fingerprint "${sources[@]}")
  is_fresh() { [[ -f $stamp && $(<"$stamp") == "$fingerprint" ]]; }
  is_fresh && return

  mkdir -p "$folder" && exec 9>"$stamp.lock" || return
  if ! flock --nonblock 9; then
    echo "ingot: waiting for another build of $*" >&2
    flock 9 || return
  fi
  is_fresh && return
  cd "$INGOT_ROOT" || return
  echo "ingot: building $*" >&2
  rm -f "$stamp"
  # The Bazel server must not inherit the lock.
  tools/bazel build --show_result=0 "$@" >&2 </dev/null 9>&- || return
  for target in "$@"; do
    copy=$folder/${target##*:}
    # Renamed into place, as the old copy may be running.
    cp -f "bazel-bin/${target/://}" "$copy.partial" && mv -f "$copy.partial" "$copy" || return
  done
  echo "$fingerprint" >"$stamp"
)
