- name: Apply kubeadm's configuration to the control planes
  hosts: "{{ clusterops_planes }}"
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    - name: Rewrite the static pods
      clusterops_control_plane: { what: rewrite, bin_dir: "{{ clusterops_bin }}" }

    - name: Store the configuration in the cluster
      when: inventory_hostname == clusterops_planes[0]
      clusterops_control_plane: { what: upload, bin_dir: "{{ clusterops_bin }}" }

    - name: Let new nodes join through the first control plane
      when: inventory_hostname == clusterops_planes[0]
      clusterops_control_plane:
        what: lead
        bin_dir: "{{ clusterops_bin }}"
        has_load_balancer: "{{ loadbalancer_apiserver is defined or kube_vip_address | default('', true) | length > 0 }}"
