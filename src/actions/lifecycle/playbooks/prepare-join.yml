- name: Prepare the cluster for new nodes
  hosts: "{{ clusterops_planes[:1] }}"
  gather_facts: false
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    - name: Let new nodes join through the first control plane
      clusterops_control_plane:
        what: lead
        bin_dir: "{{ clusterops_bin }}"
        has_load_balancer: "{{ loadbalancer_apiserver is defined or kube_vip_address | default('', true) | length > 0 }}"
