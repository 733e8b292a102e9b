- name: Take a snapshot of etcd
  hosts: "{{ clusterops_etcd[:1] }}"
  gather_facts: false
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    # As root, Ansible would fetch the file whole, in memory. So it goes into a folder of the login's own.
    - name: Make a private folder
      become: false
      ansible.builtin.tempfile: { state: directory, path: /var/tmp, prefix: clusterops- }
      register: clusterops_folder

    - block:
        - name: Save the snapshot, and verify it
          clusterops_etcd: { what: save, bin_dir: "{{ clusterops_bin }}", path: "{{ clusterops_folder.path }}/etcd.db" }

        - name: Keep it as an artifact
          become: false
          ansible.builtin.fetch:
            src: "{{ clusterops_folder.path }}/etcd.db"
            dest: "{{ lookup('env', 'ARTIFACTS_DIR') }}/{{ clusterops_step.file }}"
            flat: true
      always:
        - name: Remove the folder
          ansible.builtin.file: { path: "{{ clusterops_folder.path }}", state: absent }
