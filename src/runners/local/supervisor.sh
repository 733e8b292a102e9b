#!/usr/bin/env bash
# Stands in for the kubelet: claims one attempt, runs its entrypoint, enforces the deadline and a
# stop, and writes the result once nothing of the attempt runs. It leads a session of its own.
#
# usage: supervisor.sh FOLDER GRACE_SECONDS [DEADLINE_SECONDS], with the instance in CLUSTEROPS_ATTEMPT
folder=$1 grace=$2 deadline=${3-}
was_signalled='' cause='' kill_after='' entrypoint='' code=''

enforce() {
  [[ -n $entrypoint ]] || return
  if [[ -z $cause ]]; then
    if [[ -e stop ]]; then
      cause=stopped
    elif [[ -n $was_signalled ]]; then
      cause=signalled
    elif [[ -n $deadline ]] && ((SECONDS > deadline)); then
      cause=deadline
    else
      return
    fi
    kill_after=$((SECONDS + grace))
    kill -TERM "$entrypoint"
  elif ((SECONDS > kill_after)); then
    kill -KILL -- "-$entrypoint"
  fi
}

trap 'was_signalled=1; enforce' TERM INT HUP

# Reads the start time as processes.ts does. With the process id, it identifies one process of this boot.
if [[ -r /proc/$$/stat ]]; then
  read -r stat <"/proc/$$/stat"
  read -ra fields <<<"${stat##*) }"
  birth=${fields[19]}
else
  birth=$(LC_ALL=C TZ=UTC ps -o lstart= -p $$)
  birth=${birth//[!0-9A-Za-z]/}
fi

# Of all the supervisors that were started for this gate, one wins this rename.
mv "$folder/gate.$CLUSTEROPS_ATTEMPT" "$folder/claim.$CLUSTEROPS_ATTEMPT.$$.$birth" || exit 0
cd "$folder" || exit
# Made only by the holder of the claim, so that a late start cannot leave one behind.
mkdir -m 700 "$ANSIBLE_SSH_CONTROL_PATH_DIR"
# Allocate the result's disk block now, so that it can be written even when the disk is full.
echo >result.part
# Closing its standard error tells `start` that the claim is made.
exec >>output 2>/dev/null

# Waits for a reader that is keeping up to pass an offset. A reader that has stalled is not waited for again.
await_reader() {
  local patience=$((SECONDS + 3)) reached
  while reached=0; read -r reached <output-read; ((reached <= $1 && reached != stalled_at)); do
    ((SECONDS <= patience)) || stalled_at=$((reached))
    sleep 0.02
  done
}

# Copies its input to segments of 1 to 1.5 MiB, and keeps the first and the last seven. output.ts reads them.
# dd writes each piece as it comes, and stops after some, which head does not.
keep_output() {
  trap '' TERM INT HUP
  local file=output offset=0 size=0 later=() stalled_at=-1 report
  while :; do
    if report=$(LC_ALL=C dd bs=8192 count=64 2>&1 >>"$file"); then
      [[ $report =~ ([0-9]+)\+([0-9]+)\ records\ in.*[^0-9]([0-9]+)\ byte ]] || return
      ((BASH_REMATCH[1] + BASH_REMATCH[2] == 64)) || return
      size=$((size + BASH_REMATCH[3]))
      ((size >= 1048576)) || continue
      offset=$((offset + size))
    else
      # The disk is full. The step continues, and the jump in the offsets shows as a gap.
      [[ $(LC_ALL=C dd bs=65536 count=1 2>&1 >/dev/null) != 0+0* ]] || is_ended=1
      offset=$((offset + 2097152))
    fi
    file=output.$offset size=0
    : >>"$file"
    [[ -z ${is_ended-} ]] || return
    later+=("$offset")
    ((${#later[@]} > 7)) || continue
    await_reader "${later[0]}"
    rm -f "output.${later[0]}"
    later=("${later[@]:1}")
  done
}

# Prints the entrypoint's process id, and then its exit code. This is a subshell with no traps, as one
# that interrupts `wait` can make bash lose the code, or wait for ever.
keep_entrypoint() {
  # Job control gives the entrypoint a process group of its own.
  set -m
  "$BASH" inputs/entrypoint.sh "$folder"/{inputs,summary,work,work,conf,auth,installer,bin} >&4 2>&1 4>&- &
  set +m
  exec 4>&-
  trap '' TERM INT HUP
  echo "$!"
  echo "$!" >group
  wait "$!"
  echo "$?"
}

# Sets `pattern` to a regular expression for numbers greater than or equal to the given one.
at_least() {
  local at
  pattern="$1|[0-9]{$((${#1} + 1)),}"
  for ((at = 0; at < ${#1}; at++)); do
    if [[ ${1:at:1} != 9 ]]; then pattern+="|${1:0:at}[$((${1:at:1} + 1))-9][0-9]{$((${#1} - at - 1))}"; fi
  done
}

# Finds processes in our session, those that left it but have our CLUSTEROPS_ATTEMPT, and Ansible's lingering SSH
# masters. It skips the process group that it is given.
find_leftovers() {
  leftovers=()
  if [[ ! -r /proc/$$/stat ]]; then
    if kill -0 -- "-$entrypoint"; then leftovers=("-$entrypoint"); fi
    return
  fi
  # Listed before the search starts, so that it does not find itself.
  local processes=(/proc/[0-9]*) sockets=("$ANSIBLE_SSH_CONTROL_PATH_DIR"/*) younger=() path pattern
  # A process that started before us is not ours, so its environment must not be read.
  at_least "$birth"
  # shellcheck disable=SC2013 # These paths hold no spaces.
  for path in $(LC_ALL=C exec grep -lsE "\) [^ZX]( [^ ]+){18} ($pattern) " "${processes[@]/%//stat}"); do
    read -r stat <"$path"
    read -ra fields <<<"${stat##*) }"
    if [[ $path != "/proc/$$/stat" && ${fields[2]} != "$1" ]]; then younger+=("${path%/*}"); fi
  done
  ((${#younger[@]} > 0)) || return 0
  for path in $(
    export LC_ALL=C
    if [[ -e ${sockets[0]} ]]; then grep -ls "^ssh: $ANSIBLE_SSH_CONTROL_PATH_DIR/" "${younger[@]/%//cmdline}"; fi
    exec grep -lsE -e "^[0-9]+ \(.*\) [^ZX] [0-9]+ [0-9]+ $$ " -e "CLUSTEROPS_ATTEMPT=$CLUSTEROPS_ATTEMPT" \
      "${younger[@]/%//stat}" "${younger[@]/%//environ}"
  ); do
    path=${path#/proc/}
    leftovers+=("${path%/*}")
  done
}

kill_leftovers() {
  while find_leftovers "$1" && ((${#leftovers[@]} > 0)); do
    kill -KILL -- "${leftovers[@]}"
    sleep 0.02
  done
}

exec 4> >(keep_output)
copier=$!
exec 3< <(keep_entrypoint) 4>&-
read -ru 3 entrypoint
# In Bash 3 only the clock shows a timeout. A read that times out may still have consumed some characters.
while before=$SECONDS piece=''; [[ -n $code ]] || enforce; read -rt 1 -u 3 piece; (($? > 128 || SECONDS > before)); do
  code+=$piece
done
code+=$piece

trap '' TERM INT HUP
kill -KILL -- "-$entrypoint"
kill_leftovers $$
# The copier is in our own group, and exits when its input closes, unless an undetected process holds that open.
patience=$((SECONDS + 5))
while kill -0 "$copier" && ((SECONDS <= patience)); do sleep 0.005; done
if kill -KILL "$copier"; then kill_leftovers none; fi

rm -rf "$ANSIBLE_SSH_CONTROL_PATH_DIR"

# Without an exit code, write no result rather than guess.
[[ -n $code ]] && echo "$code $cause" 1<>result.part && exec mv result.part result
