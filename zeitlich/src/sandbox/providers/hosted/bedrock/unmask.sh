# shellcheck shell=bash disable=SC2154,SC2207,SC2046
# Takes the pad off one piece of a file, and writes the piece in its place. The caller sets path,
# start, length and masked.

export LC_ALL=C
set -o pipefail
words() { od -An -v -tx8 --endian=big; }
pad=($(tail -c "+$((start + 1))" -- "$path.pad" | head -c "$length" | words))
piece=($(base64 -d <<<"$masked" | words))
((${#pad[@]} == ${#piece[@]})) || exit
for at in "${!piece[@]}"; do printf -v "piece[at]" %016x $((0x${pad[at]} ^ 0x${piece[at]})); done
bytes=$(printf '\\x%s' $(printf %s "${piece[@]}" | fold -w2))
printf %b "${bytes::length * 4}" | dd of="$path" bs=64K seek="$start" oflag=seek_bytes conv=notrunc status=none
