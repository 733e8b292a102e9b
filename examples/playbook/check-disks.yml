# A playbook of your own, with hooks. It reads the hosts' free disk space and changes nothing.
# It needs Ansible where the service runs, or an image that has it. Put in your hosts and key, then:
#   clusterops plan -f examples/playbook
#   clusterops apply -f examples/playbook --wait
apiVersion: clusterops.io/v1
kind: Cluster
metadata:
  name: edge-1
  labels: { tier: edge }
spec:
  inventory: |
    [kube_control_plane]
    node1 ansible_host=192.0.2.11

    [etcd:children]
    kube_control_plane

    [kube_node]
    node2 ansible_host=192.0.2.12
    node3 ansible_host=192.0.2.13
  vars:
    ansible_user: ubuntu
    least_free_gib: 10
  # A Secret with the key ssh-privatekey:
  # sshAuthRef: {name: edge-1-ssh}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: disk-checks
data:
  reach.yml: |
    - name: Reach every host
      hosts: all
      gather_facts: false
      tasks:
        - name: Log in
          ansible.builtin.ping:
  disk-space.yml: |
    - name: Check the disks
      hosts: all
      gather_facts: false
      tasks:
        - name: Measure the root file system
          ansible.builtin.command: df --output=avail --block-size=1G /
          register: df
          changed_when: false
        - name: Require room on it
          ansible.builtin.assert:
            that: df.stdout_lines[-1] | int >= least_free_gib
            fail_msg: "Less than {{ least_free_gib }} GiB is free"
---
apiVersion: clusterops.io/v1
kind: ClusterOperation
metadata:
  name: check-disks
spec:
  cluster: edge-1
  preHook:
    - actionType: playbook
      action: reach.yml
      actionSource: configmap
      actionSourceRef: { name: disk-checks }
      rerunOnRetry: true
  actionType: playbook
  action: disk-space.yml
  actionSource: configmap
  actionSourceRef: { name: disk-checks }
  extraArgs: --limit=kube_node
  vars:
    least_free_gib: 20
  postHook:
    - actionType: shell
      action: echo "The workers of $CLUSTER_NAME have room"
  failureHook:
    - actionType: shell
      action: echo "$CLUSTER_NAME needs a look" >&2
  activeDeadlineSeconds: 600
  retry: { limit: 1, backoffSeconds: 30 }
