# Nothing is stopped until every member has unpacked the snapshot. The old data stays in etcd's folder.
- name: Restore etcd from a snapshot
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars_files: [step-vars.yml]
  vars:
    clusterops_leaders: "{{ (clusterops_planes + clusterops_etcd) | unique }}"
    clusterops_faults: "{{ clusterops_leaders | map('extract', hostvars, 'clusterops_fault') | select | list }}"
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    - when: inventory_hostname in clusterops_etcd
      block:
        - name: Read the member's name and address
          clusterops_etcd: { what: identify }
          register: clusterops_member

        - name: Make a private folder
          ansible.builtin.tempfile: { state: directory, path: /var/tmp, prefix: clusterops- }
          register: clusterops_folder

        - name: Send the snapshot
          ansible.builtin.copy:
            src: "{{ lookup('env', 'INPUTS_DIR') }}/{{ clusterops_step.file }}"
            dest: "{{ clusterops_folder.path }}/etcd.db"
            mode: "0600"

        - name: Verify and unpack it
          clusterops_etcd:
            what: unpack
            bin_dir: "{{ clusterops_bin }}"
            path: "{{ clusterops_folder.path }}/etcd.db"
            peers: "{{ clusterops_etcd | map('extract', hostvars, ['clusterops_member', 'peer']) | list }}"
            cluster_id: "{{ lookup('env', 'CLUSTEROPS_ATTEMPT') }}"
      always:
        - name: Remove the folder
          when: clusterops_folder.path is defined
          ansible.builtin.file: { path: "{{ clusterops_folder.path }}", state: absent }

    # With any_errors_fatal, an older Ansible may skip `always`. So a failure here waits until all has started again.
    - name: Stop the static pods
      when: inventory_hostname in clusterops_leaders
      clusterops_control_plane: { what: stop }
      ignore_errors: true
      register: clusterops_stopped

    - name: Note whether they stopped
      ansible.builtin.set_fact:
        clusterops_fault: "{{ clusterops_stopped.msg if clusterops_stopped is failed else '' }}"

    - name: Stop etcd, and put the restored data in place
      when: inventory_hostname in clusterops_etcd and clusterops_faults | length == 0
      clusterops_etcd: { what: swap }
      ignore_errors: true
      register: clusterops_swapped

    - name: Note whether that worked
      when: clusterops_swapped is failed
      ansible.builtin.set_fact:
        clusterops_fault: "{{ clusterops_swapped.msg }}"

    - name: Start etcd
      when: inventory_hostname in clusterops_etcd
      clusterops_etcd: { what: start }
      ignore_errors: true

    - name: Start the static pods
      when: inventory_hostname in clusterops_leaders
      clusterops_control_plane: { what: start }

    - name: Require the new data on every member
      when: inventory_hostname == clusterops_etcd[0] and clusterops_faults | length > 0
      ansible.builtin.fail:
        msg: "{{ clusterops_faults | join(' ') }}"

    - name: Wait for etcd's quorum
      when: inventory_hostname in clusterops_etcd
      clusterops_etcd: { what: await_quorum, bin_dir: "{{ clusterops_bin }}" }

    - name: Wait for the control plane
      when: inventory_hostname in clusterops_planes
      clusterops_control_plane: { what: await_ready, bin_dir: "{{ clusterops_bin }}" }

    - name: Restart the kubelet, which remembers pods that the snapshot lacks
      when: "'k8s_cluster' in group_names"
      ignore_unreachable: true
      ansible.builtin.service: { name: kubelet, state: restarted }

    # A failure here must not make a retry restore again. The health gate names a node that is left.
    - name: Delete the nodes that were removed after the snapshot
      when: inventory_hostname == clusterops_planes[0] and clusterops_step.keepsNodes is defined
      clusterops_workloads:
        what: delete_silent_nodes
        bin_dir: "{{ clusterops_bin }}"
        wanted: "{{ clusterops_step }}"
        seconds: 90
      ignore_errors: true
