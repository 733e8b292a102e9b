# Nothing is stopped until every member has unpacked the snapshot. The old data stays in etcd's folder.
- name: Restore etcd from a snapshot
  hosts: all
  gather_facts: false
  any_errors_fatal: true
  vars_files: [step-vars.yml]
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

    - block:
        - name: Stop the static pods
          when: inventory_hostname in clusterops_planes or inventory_hostname in clusterops_etcd
          clusterops_control_plane: { what: stop, bin_dir: "{{ clusterops_bin }}" }

        - name: Stop etcd
          when: inventory_hostname in clusterops_etcd
          clusterops_etcd: { what: stop, bin_dir: "{{ clusterops_bin }}" }

        - name: Put the restored data in place
          when: inventory_hostname in clusterops_etcd
          clusterops_etcd: { what: swap, bin_dir: "{{ clusterops_bin }}" }
      always:
        - name: Start etcd
          when: inventory_hostname in clusterops_etcd
          clusterops_etcd: { what: start, bin_dir: "{{ clusterops_bin }}" }

        - name: Start the static pods
          when: inventory_hostname in clusterops_planes or inventory_hostname in clusterops_etcd
          clusterops_control_plane: { what: start, bin_dir: "{{ clusterops_bin }}" }

    - name: Wait for etcd's quorum
      when: inventory_hostname in clusterops_etcd
      clusterops_etcd: { what: await_quorum, bin_dir: "{{ clusterops_bin }}" }

    - name: Wait for the control plane
      when: inventory_hostname in clusterops_planes
      clusterops_control_plane: { what: await_ready, bin_dir: "{{ clusterops_bin }}" }

    - name: Restart the kubelet, which remembers pods that the snapshot lacks
      when: "'k8s_cluster' in group_names"
      ansible.builtin.service: { name: kubelet, state: restarted }
