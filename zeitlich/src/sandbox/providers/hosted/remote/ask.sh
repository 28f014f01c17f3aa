# shellcheck shell=bash disable=SC2154
# Calls `ask` with the request's input, and prints its reply in a form that any service passes on
# unchanged: one line of base64. The caller sets scratch, id, inline and most.

reply() {
  local error status rest=$scratch/$id.$$ first
  printf '\nzeitlich-reply '
  {
    error=$(input | ask 2>&1 >&3 3>&-)
    status=$?
    ((${#error} < 2000)) || error=${error: -2000}
    printf '\0%s\0%s' "$error" "$status"
  } 3>&1 | head -c "$most" | base64 -w0 | {
    head -c "$inline"
    # Services cut long output, so what does not fit is fetched as a file.
    if read -rN1 first; then
      { printf %s "$first" && cat; } >"$rest" && printf ' %s end\n' "$$"
    else
      printf ' end\n'
    fi
  }
}

[ -d "$scratch" ] || mkdir -m 700 -- "$scratch"
[[ $scratch == /* ]] || scratch=$PWD/$scratch
reply
