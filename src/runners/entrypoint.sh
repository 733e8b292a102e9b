#!/usr/bin/env bash
# Runs one attempt's steps, in a pod or under the local supervisor. protocol.ts describes what it
# reads and writes. It needs only bash 3.2 and coreutils or busybox, and should lead its process group.
#
# usage: entrypoint.sh INPUTS SUMMARY DISK MEMORY CONF AUTH INSTALLER BIN
# DISK outlives a restart of the container. MEMORY is for what may be secret.
exec 4>&2 2>&1 3>&1 </dev/null

# Save the image's environment before any variable of ours can shadow part of it.
export -p >"$4/environment"

inputs=$1 summary=$2 disk=$3 memory=$4 conf=$5 auth=$6 installer=$7 bin=$8
is_stopping='' began=0 now=0 code=0 next_heartbeat=20

# shellcheck disable=SC2317 # The trap calls it.
on_term() {
  [[ -z $is_stopping ]] || return 0
  is_stopping=1
  note signalled
  # A step that is just starting can miss the signal, so prelude.sh checks for this file.
  : >"$memory/environment.stopping"
  # For process 1 this reaches the whole container.
  kill -TERM -- "-$$" 2>/dev/null
}

read_clock() {
  if [[ -n ${EPOCHREALTIME-} ]]; then
    now=$((${EPOCHREALTIME//[!0-9]/} / 1000))
  else
    now=$(date +%s)000
  fi
}

# The summary is append-only, so it stays accurate if the script is killed at any moment.
note() { printf '%s\n' "$*" >>"$summary"; }
mark() { printf '::clusterops:%s:%s::\n' "$nonce" "$1"; }

# Lets a worker tell a quiet step from a dead connection. On the container's stderr, it joins no step's unfinished line.
send_heartbeat() {
  [[ -z ${CLUSTEROPS_ATTEMPT-} ]] && ((SECONDS >= next_heartbeat)) || return 0
  next_heartbeat=$((SECONDS + 20))
  echo '::clusterops:alive::' >&4
}

give_up() {
  echo "clusterops: $1"
  note "fault $1"
  exit 125
}

is_writable() { [[ -d $1 ]] || mkdir -p "$1" 2>/dev/null && [[ -w $1 ]]; }

# An image that does not run as root cannot write to /bin, to /kubespray, or often to its home.
choose_folders() {
  if ! is_writable "$bin"; then
    bin=$disk/bin
    mkdir "$bin" || return
  fi
  if ! is_writable "$installer"; then
    mkdir "$disk/installer" || return
    if [[ -d $installer ]]; then
      cp -RP "$installer/." "$disk/installer" && chmod -R u+w "$disk/installer" || return
    fi
    installer=$disk/installer
  fi
  home=${HOME-}
  if [[ ! -w $home ]]; then
    home=$disk/home
    mkdir "$home"
  fi
}

# land FOLDER NAME PART...
land() {
  local folder=$1 name path
  printf -v name %b "$2"
  case $folder in
    conf) path=$conf/$name ;;
    auth) path=$auth/$name ;;
    installer) path=$installer/$name ;;
    bin) path=$bin/$name ;;
    *) path=$memory/$name ;;
  esac
  [[ -d ${path%/*} ]] || mkdir -p "${path%/*}" || return
  shift 2
  # Writing through a link would change what it points at, such as busybox.
  if [[ -e $path || -L $path ]]; then rm -f "$path" || return; fi
  cat "${@/#/$inputs/}" >"$path" || return
  case $folder in
    auth) chmod 0400 "$path" ;;
    bin) chmod 0755 "$path" ;;
    conf) set_mode_by_content "$path" ;;
  esac
}

set_mode_by_content() {
  local start
  IFS= read -rn 40 start <"$1"
  case $start in
    # ssh refuses a key that others can read.
    -----BEGIN*PRIVATE*) chmod 0600 "$1" ;;
    # Ansible would run an inventory that is executable.
    '#!'*) [[ $1 == "$conf"/hosts.@(ini|yml) ]] || chmod +x "$1" ;;
  esac
}

# Writes the first step's environment. prelude.sh reads it, and rewrites it as each step ends.
write_state() {
  local path=$PATH file value
  if [[ :$path: != *:"$bin":* ]]; then
    if [[ $bin == /bin ]]; then path=$path:$bin; else path=$bin:$path; fi
  fi
  {
    for file in "$auth"/clusterops-env/*; do
      [[ -f $file ]] || continue
      IFS= read -rd '' value <"$file"
      printf 'export %s=%q\n' "${file##*/}" "$value"
    done
    printf 'export %s=%q\n' CLUSTER_NAME "$cluster" CONF_DIR "$conf" AUTH_DIR "$auth" \
      INSTALLER_DIR "$installer" SCRIPT_DIR "$bin" PATH "$path" HOME "$home" CLUSTEROPS_INPUTS "$inputs" \
      ARTIFACTS_DIR "$disk/artifacts" INPUTS_DIR "$disk/inputs-given"
    printf 'cd -- %q\n' "$installer"
  } >>"$memory/environment"
}

# A trap that interrupts `wait` can make bash lose the child's exit code, or wait for ever. So a
# subshell runs the step in the foreground, and its end is seen as the end of a pipe.
keep_step() {
  trap : TERM
  env -i "BASH_ENV=$inputs/prelude.sh" "CLUSTEROPS_STATE=$memory/environment" \
    ${CLUSTEROPS_ATTEMPT:+"CLUSTEROPS_ATTEMPT=$CLUSTEROPS_ATTEMPT"} \
    "$BASH" -euo pipefail "$memory/step-$1" </dev/null >&3 2>&3 3>&- 4>&-
  echo "$?"
  has_written_little || : >"$memory/noisy"
}

# The kernel counts what this shell's children wrote, to any file.
has_written_little() {
  local name bytes
  while read -r name bytes; do
    if [[ $name == wchar: ]]; then return $((bytes > 16384)); fi
  done </proc/self/io
  return 1
}

# The timeout lets a trap run if its signal came just too early to interrupt the read. In Bash 3 only the clock shows a
# timeout. A read that times out may still have consumed some characters.
read_code() {
  local before piece
  code=''
  while before=$SECONDS piece=''; read -rt 1 piece; (($? > 128 || SECONDS > before)); do
    code+=$piece
    send_heartbeat
  done
  code+=$piece
}

# Leaves the step's exit code in `code`.
run_step() {
  printf '\nexport CLUSTEROPS_STEP_INDEX=%d\n' "$1" >>"$memory/environment"
  read_clock
  note "start $1 $((now - began))"
  mark "start:$1:$now"
  read_code < <(keep_step "$1" 2>/dev/null)
  if [[ -z $code ]]; then
    if [[ -n $is_stopping ]]; then code=143; else code=137; fi
  fi
  read_clock
  note "end $((now - began)) $code"
  mark "end:$1:$code:$now"
}

# Repeats a request until a worker has answered it through artifacts.sh.
# await inputs|artifacts [CODE]
await() {
  local ticks=0
  until [[ -e $memory/$1.done || -e $memory/$1.failed ]]; do
    # Artifacts are worth the whole grace period of a stop.
    [[ -z $is_stopping || $1 == artifacts ]] || return
    if ((ticks % 50 == 0)); then mark "$1:${2:+$2:}$((ticks / 50))"; fi
    ticks=$((ticks + 1))
    sleep 0.1
  done
  [[ -e $memory/$1.done ]]
}

# Most attempts leave nothing, and start no process to find that out.
has_left_anything() {
  local folder found=()
  shopt -s nullglob dotglob
  for folder in "$disk/artifacts" "$conf/artifacts"; do
    if [[ -d $folder && ! -r $folder ]]; then found+=("$folder"); else found+=("$folder"/*); fi
  done
  shopt -u nullglob dotglob
  ((${#found[@]} > 0))
}

hand_over_artifacts() {
  has_left_anything || return 0
  "$BASH" "$inputs/artifacts.sh" "$disk" "$memory" "$conf" scan "$most_artifacts"
  local scanned=$?
  ((scanned != 0)) || [[ -s $memory/artifacts.list ]] || return 0
  note artifacts
  ((scanned == 0)) && await artifacts "$outcome"
}

trap on_term TERM

read -r nonce cluster <"$inputs/plan" || give_up "The attempt's inputs are missing."
mark begin
if [[ -e $disk/started ]]; then
  echo "clusterops: The container was restarted. Its steps do not run a second time."
  note restarted
  exit 125
fi
: >"$disk/started" || give_up "Cannot write to $disk."
# In a pod the marker must survive a power failure. Locally, a gate from an earlier boot never starts.
if [[ -z ${CLUSTEROPS_ATTEMPT-} ]]; then sync "$disk/started" "$disk" 2>/dev/null; fi
choose_folders || give_up "Cannot make a writable copy of $installer and $bin."

mkdir -p "$disk"/{artifacts,inputs-given,inputs-drafts} || give_up "Cannot write to $disk."

steps=() failure_hooks=() most_artifacts=0 awaits_inputs=''
while read -ra words; do
  case ${words[0]} in
    file) land "${words[@]:1}" || give_up "Cannot write ${words[2]} to the ${words[1]} folder." ;;
    step) if [[ ${words[2]} == failureHook ]]; then failure_hooks+=("${words[1]}"); else steps+=("${words[1]}"); fi ;;
    artifacts) most_artifacts=${words[1]} ;;
    inputs) awaits_inputs=1 ;;
  esac
done <"$inputs/plan"
write_state || give_up "Cannot write to $memory."

read_clock
began=$now
note "begin $began"

if [[ -n $awaits_inputs ]]; then
  await inputs || exit 143
  rm -rf "$disk/inputs-drafts"
fi

for index in "${steps[@]}"; do
  if [[ -n $is_stopping ]]; then
    code=143
    break
  fi
  run_step "$index"
  ((code == 0)) || break
done

outcome=$code
if ((outcome != 0)); then
  for index in "${failure_hooks[@]}"; do
    [[ -z $is_stopping ]] || break
    run_step "$index"
  done
fi
hand_over_artifacts || ((outcome != 0)) || outcome=125
# containerd 1.6 drops the output that it has not yet logged when the container exits.
if [[ -z ${CLUSTEROPS_ATTEMPT-} && -z $is_stopping && -e $memory/noisy ]]; then sleep 1; fi
exit "$outcome"
