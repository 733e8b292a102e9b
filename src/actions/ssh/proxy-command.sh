#!/usr/bin/env bash
# Runs the ProxyCommand that pinned-ssh.sh took out of ssh's arguments, and keeps its login out of ncat's too.
# usage: clusterops-proxy HOST PORT USER ALIAS
spare=${BASH_SOURCE[0]%/*}
declare -A tokens=([h]=$1 [p]=$2 [r]=${3-} [n]=${4-} [k]=${4-} [%]=%)
rest=${CLUSTEROPS_PROXY_COMMAND#exec } command=''
while [[ $rest =~ ^([^%]*)%(.)(.*)$ ]]; do
  command+=${BASH_REMATCH[1]}${tokens[${BASH_REMATCH[2]}]-%${BASH_REMATCH[2]}} rest=${BASH_REMATCH[3]}
done

# shellcheck source=/dev/null
run() {
  local program=$1 words=() has_login=''
  shift
  case ${program##*/} in
    # Sourced, since a jump host's own ProxyCommand may hold the login.
    ssh) source "${spare%/*}/ssh" "$@" ;;
    nc | ncat | netcat) ;;
    *) exec "$program" "$@" ;;
  esac
  while (($#)); do
    case $1 in
      --proxy-auth) export NCAT_PROXY_AUTH=${2-} && has_login=1 && shift ;;
      --proxy-auth=*) export NCAT_PROXY_AUTH=${1#*=} && has_login=1 ;;
      *) words+=("$1") ;;
    esac
    shift
  done
  # An old ncat does not read the variable.
  if [[ -n $has_login ]] && ! grep -qs NCAT_PROXY_AUTH "$(command -v "$program")"; then program=$spare/ncat; fi
  exec "$program" "${words[@]}"
}

PATH=$PATH:$spare
# ssh too gives the command to a shell, after `exec`.
eval "run $command$rest"
