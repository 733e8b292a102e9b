- name: Renew kubeadm's certificates
  hosts: "{{ clusterops_planes }}"
  gather_facts: false
  serial: 1
  any_errors_fatal: true
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    - name: Renew them, and restart the static pods
      clusterops_control_plane: { what: renew, bin_dir: "{{ clusterops_bin }}" }
