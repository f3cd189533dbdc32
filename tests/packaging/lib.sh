# shellcheck shell=bash
# The checks that the parts are written in. Each ends the run if it does not hold.

say() { echo "-- $* (at ${SECONDS}s)"; }
fail() { echo "FAILED: $*" >&2; exit 1; }

# has PATTERN COMMAND...: it succeeds, and prints a line that matches.
has() {
  local output
  output=$("${@:2}" 2>&1) || fail "${*:2}: $output"
  grep -q -- "$1" <<<"$output" || fail "${*:2} did not print $1: $output"
}

# refused PATTERN COMMAND...: the same for one that fails.
refused() {
  local output
  ! output=$("${@:2}" 2>&1) || fail "${*:2} did not fail: $output"
  grep -q -- "$1" <<<"$output" || fail "${*:2} did not print $1: $output"
}

# await PATTERN COMMAND...: it comes to print a line that matches.
await() {
  local output deadline=$((SECONDS + 600))
  until output=$("${@:2}" 2>&1 || true) && grep -q -- "$1" <<<"$output"; do
    ((SECONDS < deadline)) || fail "${*:2} never printed $1: $output"
    sleep 0.5
  done
}

# as USER SCRIPT: in the user's home.
as() { setpriv --reuid="$1" --regid="$(id -g "$1")" --init-groups --reset-env bash -ec "cd; $2"; }
