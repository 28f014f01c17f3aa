# shellcheck shell=bash disable=SC2154
# Does `work` at most once, however often this is sent, and apart from any one connection.
# The caller sets scratch, workspace, name, may_start, limit, round, keep and watched; and seen_out
# and seen_err, which say how many bytes of each stream it has. It defines take_input and drop_input.

# Keeps the two ends of a stream, and then drains it for the children that stay behind.
relay() {
  { echo "$BASHPID" >"$1.pid" && exec cat; } | {
    stdbuf -o0 head -c "$keep" >"$1.head"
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
  # The input may hold secrets, which a fork or a snapshot must not find on the disk.
  exec 9<"$job/input"
  rm -f -- "$job/input"
  set -m
  (set +m && export ZEITLICH_JOB=$name && cd -P -- "$workspace" && work) <&9 >&3 2>&4 3>&- 4>&- 5>&- 9<&- &
  group=$!
  exec 9<&-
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
  rm -f -- "$job/group"
  echo "${status:-137}" >"$job/status"
  exec 8>&-
  find "$scratch" -mindepth 2 -maxdepth 2 -name status -mmin +30 -printf '%h\0' | xargs -0r rm -rf
  find "$scratch" -maxdepth 1 -name '*.input*' -mmin +30 -delete
}

is_running() {
  [ ! -s "$job/status" ] && [ -d "$job" ] || return 1
  if [ -s "$job/supervisor" ]; then kill -0 "$(<"$job/supervisor")" 2>/dev/null; else ((SECONDS < 30)); fi
}

# Sets new_out and new_err to the number of bytes that the caller lacks.
has_news() {
  local sizes
  $watched && mapfile -t sizes < <(stat -c %s -- "$job/out.head" "$job/err.head") &&
    ((${#sizes[@]} == 2)) || return
  new_out=$((sizes[0] - seen_out)) new_err=$((sizes[1] - seen_err))
  ((new_out + new_err > 0))
}

ask() {
  # A watcher hears no more than once a second, so a quick command still takes one request.
  local ticks=0 patience=$round new_out=0 new_err=0
  if $watched; then patience=1; fi
  job=$scratch/$name
  if ! $may_start || [ -e "$job" ]; then
    :
  elif mkdir -- "$job"; then
    take_input "$job/input" || return
    # In a group of its own, so that it outlives this request.
    read -rt "$patience" < <(set -m; supervise 8>&1 </dev/null >/dev/null 2>&1 &)
    ticks=5
  else
    # An earlier attempt may have won the race.
    [ -d "$job" ] || return
  fi
  while ((SECONDS < round)) && is_running; do
    if ((ticks++ >= 5)) && has_news; then break; fi
    sleep 0.2
  done
  local state=running
  is_running || state=lost
  if [ -s "$job/status" ]; then
    cd -- "$job" || return
    printf '%s %s %s ' "$(<status)" "$(<out.rest)" "$(<err.rest)"
    stat --printf '%s ' out.head out.tail err.head err.tail && echo
    cat out.head out.tail err.head err.tail
  elif [ $state = running ]; then
    echo "running $new_out $new_err"
    ((new_out == 0)) || tail -c "+$((seen_out + 1))" -- "$job/out.head" | head -c "$new_out"
    ((new_err == 0)) || tail -c "+$((seen_err + 1))" -- "$job/err.head" | head -c "$new_err"
  else
    echo lost
  fi
}
