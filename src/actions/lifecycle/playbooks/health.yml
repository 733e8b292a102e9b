- name: Wait until the cluster is healthy
  hosts: "{{ (clusterops_planes[:1] + clusterops_etcd[:1]) | unique }}"
  gather_facts: false
  any_errors_fatal: true
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: as-kubespray.yml

    - name: Wait for etcd's members
      when: inventory_hostname == clusterops_etcd[0]
      clusterops_etcd:
        what: await_health
        bin_dir: "{{ clusterops_bin }}"
        members: "{{ clusterops_step.etcdMembers | default(0) }}"
        down: "{{ clusterops_step.etcdMembersDown | default(0) }}"
        seconds: "{{ clusterops_step.timeoutSeconds }}"
      register: clusterops_members

    - name: Wait for the nodes and the workloads
      when: inventory_hostname == clusterops_planes[0]
      clusterops_workloads:
        what: await_health
        bin_dir: "{{ clusterops_bin }}"
        wanted: "{{ clusterops_step }}"
        were_ready: "{{ lookup('file', 'were-ready.json') | from_json }}"
        seconds: "{{ clusterops_step.timeoutSeconds }}"
      register: clusterops_nodes

    - name: Read the nodes
      when: inventory_hostname == clusterops_planes[0]
      throttle: 1
      no_log: true
      clusterops_cluster: { what: observe, path: /etc/kubernetes/admin.conf, has_passed: false, seconds: 0 }

    - name: Require a healthy cluster
      vars:
        clusterops_problems: "{{ clusterops_members.problems | default([]) + clusterops_nodes.problems | default([]) }}"
      when: clusterops_problems | length > 0
      ansible.builtin.fail:
        msg: "{{ clusterops_problems | join(' ') }}"
