#!/usr/bin/env bash
# Stands in for ssh, scp, sftp and sshpass in a playbook. OpenSSH takes the first value that it is given for an
# option, so ours beat those of ansible.cfg, the inventory and a ProxyCommand, which often turn checking off.
folder=${BASH_SOURCE[0]%/*} name=${BASH_SOURCE[0]##*/}

# Any user of the machine can read a process's arguments. So start again, with a proxy's login in the environment.
if [[ $* == *--proxy-auth* ]]; then
  words=() hidden=''
  for word; do
    if [[ ${word,,} =~ ^((-o)?\ *proxycommand[=[:space:]]+).*--proxy-auth ]]; then
      : "${hidden:=${word:${#BASH_REMATCH[1]}}}"
      word="${BASH_REMATCH[2]}ProxyCommand=clusterops-proxy '%h' '%p' '%r' '%n'"
    fi
    words+=("$word")
  done
  [[ -z $hidden ]] || CLUSTEROPS_PROXY_COMMAND=$hidden exec "$BASH" "${BASH_SOURCE[0]}" "${words[@]}"
fi

real=$(PATH=$CLUSTEROPS_PLAIN_PATH command -v "$name") || {
  echo "clusterops: The image has no $name." >&2
  exit 255
}
[[ $name != sshpass ]] || exec "$real" "$@"
[[ $name == ssh ]] || exec "$real" -S "$folder/ssh" "$@"

# A ProxyCommand gets our nc and ncat if the image has none.
PATH=$PATH:$folder/spare
options=(
  -o "UserKnownHostsFile=\"${CLUSTEROPS_PINS//%/%%}\"" -o GlobalKnownHostsFile=/dev/null
  -o StrictHostKeyChecking=accept-new -o HashKnownHosts=no -o CheckHostIP=no -o UpdateHostKeys=no
)
# ssh does not pass its key on to a jump host.
if [[ -n $CLUSTEROPS_SSH_KEY && " $* " == *" -W "* ]]; then options+=(-i "$CLUSTEROPS_SSH_KEY"); fi
# For ProxyJump, ssh runs its own argv[0], so that is set to this wrapper.
become_ssh() { exec -a "$folder/ssh" "$real" "${options[@]}" "$@"; }

# While over ten callers log in, sshd turns some away unheard. Many forks meet that at a bastion, and at a host that a task
# is delegated to. ssh logs these two messages only before it has a session, so trying again runs nothing twice.
connect() {
  [[ -n ${CLUSTEROPS_SSH_LOGS-} ]] || become_ssh "$@"
  [[ " $* " != *" -W "* ]] || become_ssh ${CLUSTEROPS_JUMP_LOG:+-E "$CLUSTEROPS_JUMP_LOG"} "$@"
  local log=$CLUSTEROPS_SSH_LOGS/$$ code messages
  # A jump host's ssh has a log of its own, since its messages do not show whether our session began.
  export CLUSTEROPS_JUMP_LOG=$log.jump
  while :; do
    : >"$log"
    : >"$log.jump"
    (become_ssh -E "$log" "$@")
    code=$?
    ((code == 255 && SECONDS < 15)) || break
    grep -Eq '^(kex_exchange_identification: |Connection closed by )' "$log" || break
    # The same messages follow a jump host's refusal, and repeating a wrong login can get this machine banned.
    grep -Eq 'Permission denied|authentication failures|Host key verification failed|open failed' "$log.jump" && break
    sleep "0.$((RANDOM % 10))"
  done
  for messages in "$log.jump" "$log"; do [[ ! -s $messages ]] || cat "$messages" >&2; done
  rm -f "$log" "$log.jump"
  exit "$code"
}

# Older Ansible runs this as it starts, to learn whether ssh has the option. It reaches no host.
[[ $* != '-o ControlPersist' ]] || become_ssh "$@"

: >"$CLUSTEROPS_PINS.used"
[[ -n ${CLUSTEROPS_REACHED-} ]] || connect "$@"

# Kubespray tries a host 100 times, for five minutes each. That suits a rebooting host, so it applies only to hosts that
# have answered before. The others get Ansible's defaults.
port=''
while getopts :B:b:c:D:E:e:F:I:i:J:L:l:m:O:o:p:Q:R:S:W:w: option; do
  if [[ $option == p || $option:${OPTARG-} == o:Port=* ]]; then port=${OPTARG#Port=}; fi
done
place=${!OPTIND-}-$port
mark=$CLUSTEROPS_REACHED/${place//[^[:alnum:].-]/_}
[[ ! -e $mark ]] || connect "$@"
options+=(-o ConnectionAttempts=1 -o ConnectTimeout=10)
[[ " $* " != *" -W "* ]] || connect "$@"
(connect "$@")
code=$?
((code == 255)) || : >"$mark"
exit "$code"
