# shellcheck shell=bash disable=SC2154
# Starts, reads and stops the background job whose files are in the directory `job`. The caller sets
# scratch, workspace, name, job and part, and defines work, take_input and drop_input.

# Writes numbered files of `part` bytes each, and keeps the newest two.
log() {
  local number=0
  while stdbuf -o0 head -c "$part" >"$job/$number.log" && (($(stat -c %s -- "$job/$number.log") == part)); do
    rm -f -- "$job/$((number - 1)).log"
    number=$((number + 1))
  done
}

# Tells a process from a later one with its number, also after a restart.
birth() {
  local fields
  fields=$(cat "/proc/$1/stat" 2>/dev/null) && read -ra fields <<<"${fields##*) }" &&
    [ "${fields[0]}" != Z ] && echo "$1 ${fields[19]}"
}

# Also finds the processes that have left the group.
end_tree() {
  local found
  kill -9 -- "-$(<"$job/group")"
  for _ in 1 2 3; do
    mapfile -t found < <(grep -lsxzF "ZEITLICH_JOB=$job" /proc/[0-9]*/environ | cut -d/ -f3)
    [ ${#found[@]} -gt 0 ] || break
    kill -9 "${found[@]}"
  done
} 2>/dev/null

supervise() {
  local me=$BASHPID logger status
  exec 3> >(exec 8>&- && log)
  logger=$!
  # The input may hold secrets, which a fork or a snapshot must not find on the disk.
  exec 9<"$job/input"
  rm -f -- "$job/input"
  set -m
  (set +m && export ZEITLICH_JOB=$job && cd -P -- "$workspace" && work) <&9 >&3 2>&1 3>&- 8>&- 9<&- &
  set +m
  echo $! >"$job/group"
  birth "$me" >"$job/supervisor"
  exec 3>&- 8>&- 9<&-
  wait $!
  status=$?
  end_tree
  # A process that has hidden itself could hold the log open for ever.
  for _ in {1..40}; do birth "$logger" >/dev/null || break; sleep 0.05; done
  [ ! -e "$job/stop" ] || status=stopped
  echo "$status" >"$job/status"
}

is_running() {
  local process started
  [ ! -s "$job/status" ] && [ -s "$job/supervisor" ] && read -r process started <"$job/supervisor" &&
    [ "$(birth "$process")" = "$process $started" ]
}

start() {
  mkdir -p -- "$scratch/jobs" || return
  if ! mkdir -- "$job"; then
    # An earlier attempt has won the race, and may still be at it.
    for _ in {1..100}; do [ ! -s "$job/supervisor" ] || { drop_input; return 0; }; sleep 0.1; done
    return 1
  fi
  take_input "$job/input" || return
  # In a group of its own, so that it outlives this request.
  read -r < <(set -m; supervise 8>&1 </dev/null >/dev/null 2>&1 &)
  [ -s "$job/supervisor" ]
}

report() {
  local state=running from=$1 first number
  if ! is_running; then
    if [ -s "$job/status" ]; then state=$(<"$job/status"); else state=gone; fi
  fi
  first=$(find "$job" -name '*.log' -printf '%f\n' 2>/dev/null | sort -n | head -n 1)
  first=${first%.log}
  ((from >= ${first:-0} * part)) || from=$((first * part))
  echo "$state $from"
  number=$((from / part))
  # Only a full file has a next one, and so no bytes are missing between them.
  if [ -e "$job/$((number + 1)).log" ]; then
    tail -c "+$((from % part + 1))" -- "$job/$number.log" && cat -- "$job/$((number + 1)).log"
  else
    tail -c "+$((from % part + 1))" -- "$job/$number.log"
  fi 2>/dev/null
  true
}

stop() {
  is_running || return 0
  : >"$job/stop"
  end_tree
  for _ in {1..100}; do is_running || return 0; sleep 0.1; done
  echo "it does not end" >&2
  false
}
