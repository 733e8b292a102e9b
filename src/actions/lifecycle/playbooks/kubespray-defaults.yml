# Gives a play what Kubespray's `downloads` needs.
- ansible.builtin.import_tasks: as-kubespray.yml

- name: Read the host's architecture
  ansible.builtin.setup: { gather_subset: ["!all"] }
  # A new host may have no Python until Kubespray has given it one.
  ignore_errors: true

- name: Load Kubespray's defaults
  ansible.builtin.include_role:
    name: "{{ clusterops_role }}"
    public: true
    apply: { when: false }
  when: (clusterops_role ~ '/defaults') is directory
  vars:
    clusterops_role: "{{ lookup('env', 'INSTALLER_DIR') }}/roles/{{ item }}"
  loop: [kubespray_defaults, kubespray-defaults, download]
