#!/usr/bin/env bash
# Runs a command on a host, for no longer than our connection lasts: sshd itself would let it run on.
# The caller sets `script`, `interpreter`, `words` and `silence`, and after our first line it sends:
#   an empty line, often   "I am still here". After `silence` seconds without one, all is killed.
#   stop                   all gets SIGTERM.
#   the end of input       all is killed.
# "All" is the process group that sshd made for this session.
# shellcheck disable=SC2154
is_stopping=
trap 'is_stopping=1' TERM
trap : HUP PIPE
exec 3<&0 </dev/null
(
  trap '' TERM HUP
  while read -r -t "$silence" word <&3; do
    [[ $word != stop ]] || kill -TERM 0
  done
  kill -KILL 0
) >/dev/null 2>&1 &
watchdog=$!
disown
echo

[[ -n $is_stopping ]] || "${interpreter[@]}" <(printf %s "$script") "${words[@]}" 3<&-
code=$?
[[ -z $is_stopping ]] || kill -KILL 0
kill -KILL "$watchdog"
exit "$code"
