# Runs silently before a Kubespray playbook that downloads. The plugin says why.
- name: Work out Kubespray's downloads
  hosts: all
  gather_facts: false
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    - name: Load Kubespray's defaults
      ansible.builtin.include_role:
        name: "{{ lookup('env', 'CLUSTEROPS_DEFAULTS') }}"
        public: true
        apply: { when: false }

    - name: Work out the host's values
      when: group_names | intersect(['k8s_cluster', 'etcd', 'calico_rr']) | length > 0
      clusterops_precompute: { what: resolve }

    - name: Keep those that all hosts share
      run_once: true
      clusterops_precompute: { what: merge }
