- name: Look at the cluster and its hosts
  hosts: all
  gather_facts: false
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    - name: Survey the host
      when: "'k8s_cluster' in group_names or 'etcd' in group_names"
      clusterops_survey:
        bin_dir: "{{ clusterops_bin }}"
        is_etcd: "{{ inventory_hostname in clusterops_etcd }}"
        folders: ["{{ etcd_data_dir | default('/var/lib/etcd') }}", "{{ local_release_dir | default('/tmp') }}"]
        least_free_mib: "{{ clusterops_least_free_mib | default(1024) }}"
      register: clusterops_surveyed

    - name: Read the nodes
      when: clusterops_surveyed.answers | default(false)
      throttle: 1
      no_log: true
      clusterops_cluster: { what: observe, path: /etc/kubernetes/admin.conf, has_passed: false, seconds: 0 }
