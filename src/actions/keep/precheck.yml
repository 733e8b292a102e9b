- name: Check the hosts before an install
  hosts: "{{ 'all:!bastion' if 'bastion' in groups or 'bastion' in groups['all'] else 'all' }}"
  gather_facts: false
  tasks:
    - name: Survey the host
      clusterops_keep:
        what: precheck
        kube_version: "{{ kube_version | default('') }}"
        ignored_preflight_errors: "{{ [kubeadm_ignore_preflight_errors | default([])] | flatten }}"
        least_memory_mib: >-
          {{ minimal_master_memory_mb | default(1500)
             if group_names | intersect(['kube_control_plane', 'kube-master'])
             else minimal_node_memory_mb | default(1024) }}
