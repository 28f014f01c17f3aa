# shellcheck shell=bash disable=SC2154
# Does `work` at most once, however often this is sent, and apart from any one connection.
# The caller sets scratch, workspace, name, may_start, limit, round and keep.

# Keeps the two ends of a stream, and then drains it for the children that stay behind.
relay() {
  { echo "$BASHPID" >"$1.pid" && exec cat; } | {
    head -c "$keep" >"$1.head"
    { tee /dev/fd/6 | tail -c "$keep" >"$1.tail"; } 6>&1 | wc -c >"$1.rest"
  }
  exec cat 5>&-
}

# Also finds the processes that have left the group.
sweep() {
  local found
  for _ in 1 2 3; do
    mapfile -t found < <(grep -lsxz "ZEITLICH_JOB=$name" /proc/[0-9]*/environ | cut -d/ -f3)
    [ ${#found[@]} -gt 0 ] || break
    kill -9 "${found[@]}"
  done
}

run() {
  local group timer status
  exec 3> >(relay "$job/out")
  exec 4> >(relay "$job/err" 3>&-)
  set -m
  (set +m && export ZEITLICH_JOB=$name && cd -P -- "$workspace" && work) <"$job/input" >&3 2>&4 3>&- 4>&- 5>&- &
  group=$!
  (set +m && sleep "$limit" && : >"$job/stop" && kill -9 -- "-$group") 3>&- 4>&- 5>&- &
  timer=$!
  set +m
  echo "$group" >"$job/group"
  [ ! -e "$job/stop" ] || kill -9 -- "-$group"
  wait "$group"
  status=$?
  kill -9 -- "-$timer"
  if [ -e "$job/stop" ]; then status=stopped && sweep; fi
  echo "$status" >&5
}

supervise() {
  local status
  echo "$BASHPID" >"$job/supervisor"
  # This pipe ends when the job and both relays have.
  exec 7< <(run 5>&1 >/dev/null 8>&-)
  read -ru7 status
  # A child in the background would hold the relays for ever.
  read -ru7 -t2 || [ $? -le 128 ] || { kill "$(<"$job/out.pid")" "$(<"$job/err.pid")"; read -ru7; }
  rm -f -- "$job/input" "$job/group"
  echo "${status:-137}" >"$job/status"
  exec 8>&-
  find "$scratch" -mindepth 2 -maxdepth 2 -name status -mmin +30 -printf '%h\0' | xargs -0r rm -rf
}

is_running() {
  [ ! -s "$job/status" ] && [ -d "$job" ] || return 1
  if [ -s "$job/supervisor" ]; then kill -0 "$(<"$job/supervisor")" 2>/dev/null; else ((SECONDS < 30)); fi
}

ask() {
  job=$scratch/$name
  if ! $may_start || [ -e "$job" ]; then
    :
  elif mkdir -- "$job"; then
    cat >"$job/input" || return
    # In a group of its own, so that it outlives this request.
    read -rt "$round" < <(set -m; supervise 8>&1 </dev/null >/dev/null 2>&1 &)
  else
    # An earlier attempt may have won the race.
    [ -d "$job" ] || return
  fi
  local state=running
  while ((SECONDS < round)) && is_running; do sleep 0.2; done
  is_running || state=lost
  if [ -s "$job/status" ]; then
    cd -- "$job" || return
    printf '%s %s %s ' "$(<status)" "$(<out.rest)" "$(<err.rest)"
    stat --printf '%s ' out.head out.tail err.head err.tail && echo
    cat out.head out.tail err.head err.tail
  else
    echo "$state"
  fi
}
