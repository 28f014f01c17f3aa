# shellcheck shell=bash disable=SC2154
# The file operations. Paths are absolute, and a failure ends with the system's text for its cause.
# Those that end in `_many` read their paths from stdin, and first print a verdict for each.
# The caller sets scratch, id and largest.

export LC_ALL=C
set -o pipefail

fail() { echo "$1" >&2 && exit 1; }

# Sets `resolved` to the path with its links followed, whether or not it exists.
resolve() { IFS= read -rd '' resolved < <(realpath -zm -- "$1") || exit; }

# The same, but a link at the end is itself meant.
resolve_parent() {
  local path=$1
  while [[ $path == ?*/ ]]; do path=${path%/}; done
  case ${path##*/} in
    '' | . | ..) resolve "$path" ;;
    *) resolve "${path%/*}/" && resolved=${resolved%/}/${path##*/} ;;
  esac
}

need_entry() { [ -e "$1" ] || [ -L "$1" ] || stat -- "$1" || exit; }

need_file() {
  [ ! -d "$1" ] || fail 'Is a directory'
  [ -e "$1" ] || stat -L -- "$1" || exit
  [ -f "$1" ] || fail 'it is a pipe, a socket or a device'
  [ -r "$1" ] || fail 'Permission denied'
}

make_parents() {
  [ -d "${1%/*}/" ] && return
  local error
  error=$(mkdir -p -- "${1%/*}/" 2>&1) || fail "${error/%File exists/Not a directory}"
}

read_one() {
  need_file "$1"
  [ "$(stat -Lc %s -- "$1")" -le "$largest" ] || fail 'File too large'
  cat -- "$1"
}

read_many() {
  local path fit=() mark=$scratch/$id.$$.mark
  while IFS= read -rd '' path; do
    if [ -f "$path" ] && [ -r "$path" ]; then fit+=("$path" "$mark"); else (need_file "$path") 2>&1; fi
    printf '\0'
  done
  [ ${#fit[@]} -gt 0 ] || return 0
  printf %s "$id" >"$mark" || exit
  printf '%s\0' "${fit[@]}" | xargs -0 cat --
  local status=$?
  rm -f -- "$mark"
  return $status
}

stat_many() {
  local path fit=()
  while IFS= read -rd '' path; do
    if [ -e "$path" ]; then fit+=("$path"); else stat -L -- "$path" 2>&1; fi
    printf '\0'
  done
  [ ${#fit[@]} -eq 0 ] || printf '%s\0' "${fit[@]}" | xargs -0 stat -L --printf '%A %s %.9Y\0' --
}

# Each directory comes as an entry of depth 0, before what it holds.
list_many() {
  local path fit=()
  while IFS= read -rd '' path; do
    if ! cd -P -- "$path" 2>&1; then :; elif [ -r . ]; then fit+=("$path"); else echo 'Permission denied'; fi
    printf '\0'
  done
  local at
  for ((at = 0; at < ${#fit[@]}; at += 200)); do
    find -H "${fit[@]:at:200}" -maxdepth 1 -ignore_readdir_race -printf '%M %s %T@ %d %f\0' || exit
  done
}

read_link() {
  need_entry "$1"
  readlink -nv -- "$1"
}

prepare_write() {
  [[ $1 != */ ]] || fail 'Is a directory'
  resolve "$1"
  if [ -e "$resolved" ]; then need_file "$resolved"; else make_parents "$resolved"; fi
}

write_file() {
  prepare_write "$1"
  local new=${resolved%/*}/.$id.tmp
  cat >"$new" && { [ ! -e "$resolved" ] || chmod --reference="$resolved" -- "$new"; } &&
    mv -fT -- "$new" "$resolved" && return
  rm -f -- "$new"
  return 1
}

append_file() { prepare_write "$1" && cat >>"$resolved"; }

create_dir() { mkdir -p -- "$1"; }

remove() {
  need_entry "$1"
  resolve_parent "$1"
  [[ ${PWD%/}/ != "${resolved%/}"/* ]] || fail 'the workspace cannot be removed: Invalid argument'
  rm -rf -- "$resolved"
}

copy() {
  [ -e "$1" ] || stat -L -- "$1" || exit
  resolve "$1" && local from=$resolved && resolve "$2"
  [[ $resolved/ != "${from%/}"/* ]] || fail 'it cannot be copied onto or into itself: Invalid argument'
  make_parents "$resolved" && cp -RT --preserve=mode -- "$from" "$resolved"
}

move() {
  need_entry "$1"
  resolve_parent "$1" && local from=$resolved && resolve_parent "$2"
  [ "$from" != "$resolved" ] || return 0
  [[ $resolved != "${from%/}"/* ]] || fail 'it cannot be moved into itself: Invalid argument'
  make_parents "$resolved" && mv -fT -- "$from" "$resolved"
}
