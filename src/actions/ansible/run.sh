# shellcheck shell=bash
# Functions for a playbook step. The step sources this file and sets `login`: its command without playbook or limit.
# shellcheck disable=SC2154
ansible_folder=$CONF_DIR/clusterops

# Ansible loads the callbacks that lie beside a playbook, so the image's own settings stay as they are.
# usage: run_reported TITLE PLAYBOOK COMMAND...
run_reported() {
  local title=$1 callbacks=${2%/*}/callback_plugins
  shift 2
  if ! { mkdir -p "$callbacks" && cp "$ansible_folder/callback.py" "$callbacks/clusterops.py"; }; then
    echo "clusterops: Cannot write to $callbacks, so this step reports no progress."
  fi
  rm -f "$ansible_folder"/failed*
  CLUSTEROPS_PLAYBOOK=$title "$@"
  # Ansible can exit 0 when it matched no host, or never reached one.
  if [[ -e $ansible_folder/failed ]]; then
    cat "$ansible_folder/failed"
    exit 4
  fi
}

# Puts the fetched roles and collections ahead of the paths that Ansible's settings give, which only Ansible can tell.
# usage: use_requirements FOLDER ARCHIVE...
use_requirements() {
  local folder=$1 archive settings
  if [[ ! -d $folder ]]; then
    mkdir -p "$folder.part"
    for archive in "${@:2}"; do gzip -d <"$archive" | tar -xof - -C "$folder.part"; done
    mv "$folder.part" "$folder"
  fi
  settings=$(unset ANSIBLE_ROLES_PATH && ANSIBLE_FORCE_COLOR=0 ANSIBLE_NOCOLOR=1 ansible-config dump)
  ANSIBLE_ROLES_PATH=$folder/roles${ANSIBLE_ROLES_PATH:+:$ANSIBLE_ROLES_PATH}$(paths_in DEFAULT_ROLES_PATH <<<"$settings")
  ANSIBLE_COLLECTIONS_PATH=$folder$(paths_in COLLECTIONS_PATHS <<<"$settings")
  export ANSIBLE_ROLES_PATH ANSIBLE_COLLECTIONS_PATH
}

# Prints each path of a setting after a colon. ansible-config writes them as a Python list.
paths_in() {
  sed -n "/^$1(/{s/^.*) = \[[\"']\(.*\)[\"']\]\$/:\1/;s/[\"'], [\"']/:/g;/^:/p;}"
}

fact_cache() {
  local settings=${ANSIBLE_CONFIG:-ansible.cfg}
  if [[ -n ${ANSIBLE_CACHE_PLUGIN-} || ! -f $settings ]]; then
    echo "${ANSIBLE_CACHE_PLUGIN-}"
  else
    sed -n 's/^fact_caching *[=:] *\([[:alnum:]._]*\).*/\1/p' "$settings"
  fi
}

use_own_fact_cache() {
  export ANSIBLE_CACHE_PLUGIN=jsonfile ANSIBLE_CACHE_PLUGIN_CONNECTION=$ansible_folder/facts
}

# Fails, and changes nothing, if the cache is the user's own or in another format.
take_over_fact_cache() {
  if [[ -z ${ANSIBLE_CACHE_PLUGIN_CONNECTION-} && $(fact_cache) == *jsonfile ]]; then use_own_fact_cache; fi
  [[ ${ANSIBLE_CACHE_PLUGIN_CONNECTION-} == "$ansible_folder/facts" ]] && mkdir -p "$ansible_folder/facts"
}

# Kubespray caches facts in /tmp by host name. On the local runner, one cluster's node1 would get another's address.
keep_facts_apart() { [[ -z ${CLUSTEROPS_ATTEMPT-} ]] || take_over_fact_cache || :; }

# usage: gather_facts TITLE ROOT ARTIFACT [keep], where ROOT is empty or a folder of the installer's, with its slash
gather_facts() {
  local title=$1 given=${INPUTS_DIR-}/$3 kept='' playbook
  case $(fact_cache) in
    '' | *memory) use_own_fact_cache ;;
    *) if [[ -e $ansible_folder/has-facts ]]; then return; fi ;;
  esac
  # Ansible takes a file's time for the age of its facts.
  if [[ -f $given ]] && take_over_fact_cache && gzip -d <"$given" | tar -xmof - -C "$ansible_folder/facts"; then
    echo "clusterops: The run is limited, and takes the other hosts' facts from an earlier operation."
    return
  fi
  if [[ -n ${4-} ]] && take_over_fact_cache; then kept=$ARTIFACTS_DIR/$3; fi
  for playbook in "$INSTALLER_DIR/$2"{facts.yml,playbooks/facts.yml}; do
    [[ -f $playbook ]] || continue
    echo "clusterops: The run is limited, so the facts of all hosts are gathered first."
    CLUSTEROPS_PRELIMINARY=1 run_reported "facts.yml, which runs before a limited $title," "$playbook" \
      "${login[@]}" "$playbook"
    note_facts
    [[ -z $kept ]] || tar -cf - -C "$ansible_folder/facts" . | gzip >"$kept"
    return
  done
  echo "clusterops: The run is limited, but the installer has no facts.yml to gather the other hosts' facts with."
}

note_facts() { : >"$ansible_folder/has-facts"; }

# pinned-ssh.sh records each host that has answered in this folder.
give_up_on_dead_hosts() {
  export CLUSTEROPS_REACHED=$ansible_folder/reached
  mkdir -p "$CLUSTEROPS_REACHED"
}

# Raises Ansible's five forks, unless its settings give a number. A --forks option beats both.
# usage: size_forks HOSTS
size_forks() {
  local forks
  if [[ $(ANSIBLE_FORCE_COLOR=0 ANSIBLE_NOCOLOR=1 ansible-config dump 2>/dev/null) == *'DEFAULT_FORKS(default)'* ]] &&
    forks=$(python3 "$ansible_folder/forks.py" "$1"); then
    export ANSIBLE_FORKS=$forks
  fi
}

# pinned-ssh.sh keeps the messages of each ssh in this folder, to tell if a busy server turned it away.
outwait_busy_servers() {
  export CLUSTEROPS_SSH_LOGS=$ansible_folder/ssh-logs
  mkdir -p "$CLUSTEROPS_SSH_LOGS"
}

# Runs one of our playbooks, which leaves what it finds in files. Its hosts may have died meanwhile.
# usage: run_unseen NAME ARGUMENT...
run_unseen() {
  local reached=''
  [[ -z ${CLUSTEROPS_REACHED-} ]] || reached=$(mktemp -d "$ansible_folder/reached.XXXXXX")
  CLUSTEROPS_REACHED=$reached "${login[@]}" "$CONF_DIR/clusterops-keep/$1" "${@:2}" >/dev/null 2>&1
}

# Sets `precomputed` to a file of extra variables. If any host fails here, Kubespray runs without it and says why.
# usage: precompute_downloads ROOT ARGUMENT...
# shellcheck disable=SC2034
precompute_downloads() {
  local defaults
  for defaults in "$INSTALLER_DIR/$1"roles/kubespray[-_]defaults; do
    grep -qrs '^downloads:' "$defaults/defaults" || continue
    rm -rf "$AUTH_DIR/precomputed"
    if CLUSTEROPS_DEFAULTS=$defaults run_unseen precompute.yml "${@:2}" &&
      [[ -e $AUTH_DIR/precomputed/downloads.json ]]; then
      precomputed=$AUTH_DIR/precomputed/downloads.json
    fi
  done
}

check_installer() {
  [[ -e $ansible_folder/check.py ]] || return 0
  local code=0
  python3 "$ansible_folder/check.py" || code=$?
  if ((code == 3)); then
    run_unseen observe.yml -e clusterops_has_passed=false || :
    code=0
    python3 "$ansible_folder/check.py" observed || code=$?
  fi
  ((code != 4)) || exit 4
  ((code == 0)) || echo "clusterops: The installer could not be checked."
}

# usage: follow_up EXIT_CODE
follow_up() {
  local has_passed=false
  (($1 < 128)) || return 0
  if (($1 == 0)); then
    has_passed=true
  elif [[ -e $ansible_folder/failed-service.json ]]; then
    run_unseen journal.yml --limit "@$ansible_folder/failed-service.host," || :
  fi
  [[ -n ${observes-} ]] || return 0
  # Skip a playbook that is Kubespray's only in name and logged in to no host: it left no cluster to observe.
  [[ -e $ansible_folder/is-kubespray || -e $CLUSTEROPS_PINS.used ]] || return 0
  run_unseen observe.yml -e "clusterops_has_passed=$has_passed" || :
}
