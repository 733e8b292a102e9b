#!/usr/bin/env bash
# Stands in for the kubelet: claims one attempt, runs its entrypoint, enforces the deadline and a
# stop, and writes the result once nothing of the attempt runs. It leads a session of its own.
#
# usage: supervisor.sh FOLDER GRACE_SECONDS [DEADLINE_SECONDS], with the instance in CLUSTEROPS_ATTEMPT
folder=$1 grace=$2 deadline=${3-}
was_signalled='' was_interrupted='' cause='' kill_after=''

trap 'was_signalled=1 was_interrupted=1' TERM INT HUP
trap 'was_interrupted=1' USR1

# The same token as processes.ts reads. With the process id, it names one process of this boot.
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
# Closing these tells `start` that the claim is made.
exec >>output 2>&1

enforce() {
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

# Wakes the supervisor each second, with no fork, until the supervisor's end closes its input.
tick() {
  local before
  while before=$SECONDS; read -rt 1; (($? > 128 || SECONDS > before)); do kill -USR1 $$ || return; done
}

# Finds what lives in our session, what left it with our mark, and Ansible's lingering SSH masters.
find_leftovers() {
  leftovers=()
  if [[ ! -r /proc/$$/stat ]]; then
    if kill -0 -- "-$entrypoint"; then leftovers=("-$entrypoint"); fi
    return
  fi
  # Listed before the search starts, so that it does not find itself.
  local processes=(/proc/[0-9]*) sockets=("$ANSIBLE_SSH_CONTROL_PATH_DIR"/*) path
  for path in $(
    export LC_ALL=C
    if [[ -e ${sockets[0]} ]]; then grep -ls "^ssh: $ANSIBLE_SSH_CONTROL_PATH_DIR/" "${processes[@]/%//cmdline}"; fi
    exec grep -lsE -e "^[0-9]+ \(.*\) [^ZX] [0-9]+ [0-9]+ $$ " -e "CLUSTEROPS_ATTEMPT=$CLUSTEROPS_ATTEMPT" \
      "${processes[@]/%//stat}" "${processes[@]/%//environ}"
  ); do
    path=${path#/proc/}
    if [[ ${path%/*} != "$$" ]]; then leftovers+=("${path%/*}"); fi
  done
}

# Job control gives the entrypoint a process group of its own.
set -m
"$BASH" inputs/entrypoint.sh "$folder"/{inputs,summary,work,work,conf,auth,installer,bin} &
entrypoint=$!
set +m
echo "$entrypoint" >group
exec 2>/dev/null 3> >(tick)
ticker=$!

was_interrupted=1
while [[ -n $was_interrupted ]]; do
  was_interrupted=''
  enforce
  wait "$entrypoint"
  code=$?
done

trap '' TERM INT HUP USR1
exec 3>&-
kill -KILL -- "$ticker" "-$entrypoint"
wait "$ticker"
while find_leftovers && ((${#leftovers[@]} > 0)); do
  kill -KILL -- "${leftovers[@]}"
  sleep 0.02
done

# On a full disk, no result is better than an empty one: the summary still tells what ran.
echo "$code $cause" >result.part && exec mv result.part result
