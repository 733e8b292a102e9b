# shellcheck shell=bash
# Functions for a playbook's step, which reads this file.
ansible_folder=$CONF_DIR/clusterops

# Ansible loads the callbacks that lie beside a playbook, so the image's own settings stay as they are.
# usage: run_reported TITLE PLAYBOOK COMMAND...
run_reported() {
  local title=$1 callbacks=${2%/*}/callback_plugins
  shift 2
  if ! { mkdir -p "$callbacks" && cp "$ansible_folder/callback.py" "$callbacks/clusterops.py"; }; then
    echo "clusterops: Cannot write to $callbacks, so this step reports no progress."
  fi
  rm -f "$ansible_folder/failed"
  CLUSTEROPS_PLAYBOOK=$title "$@"
  # Ansible can exit 0 when it matched no host, or never reached one.
  if [[ -e $ansible_folder/failed ]]; then
    cat "$ansible_folder/failed"
    exit 4
  fi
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

# Kubespray caches facts in /tmp by host name. On the local runner, one cluster's node1 would get another's address.
keep_facts_apart() {
  if [[ -n ${CLUSTEROPS_ATTEMPT-} && -z ${ANSIBLE_CACHE_PLUGIN_CONNECTION-} && $(fact_cache) == *jsonfile ]]; then
    use_own_fact_cache
  fi
}

# usage: gather_facts TITLE COMMAND..., where the command lacks only its playbook
gather_facts() {
  local title=$1 playbook
  shift
  case $(fact_cache) in
    '' | *memory) use_own_fact_cache ;;
    *) if [[ -e $ansible_folder/has-facts ]]; then return; fi ;;
  esac
  for playbook in "$INSTALLER_DIR"/{facts.yml,playbooks/facts.yml}; do
    [[ -f $playbook ]] || continue
    echo "clusterops: The run is limited, so the facts of all hosts are gathered first."
    CLUSTEROPS_PRELIMINARY=1 run_reported "facts.yml, which runs before a limited $title," "$playbook" "$@" "$playbook"
    note_facts
    return
  done
  echo "clusterops: The run is limited, but the installer has no facts.yml to gather the other hosts' facts with."
}

note_facts() { : >"$ansible_folder/has-facts"; }
