# Installs Kubernetes on three hosts, in the form that kubean reads. It changes those hosts.
# It names kubean's installer image, so it is for `clusterops serve --runner kubernetes`.
# Put in your hosts and password, then:
#   clusterops plan -f examples/kubean
#   clusterops apply -f examples/kubean --wait
apiVersion: v1
kind: ConfigMap
metadata:
  name: edge-2-hosts
  namespace: kubean-system
data:
  hosts.yml: |
    all:
      vars:
        ansible_user: root
        ansible_password: change-me
      hosts:
        node1: {ansible_host: 192.0.2.21}
        node2: {ansible_host: 192.0.2.22}
        node3: {ansible_host: 192.0.2.23}
      children:
        kube_control_plane:
          hosts: {node1: null}
        etcd:
          hosts: {node1: null}
        kube_node:
          hosts: {node2: null, node3: null}
        k8s_cluster:
          children: {kube_control_plane: null, kube_node: null}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: edge-2-vars
  namespace: kubean-system
data:
  group_vars.yml: |
    container_manager: containerd
    kube_network_plugin: calico
    ntp_enabled: true
---
apiVersion: kubean.io/v1alpha1
kind: Cluster
metadata:
  name: edge-2
spec:
  hostsConfRef: { namespace: kubean-system, name: edge-2-hosts }
  varsConfRef: { namespace: kubean-system, name: edge-2-vars }
---
apiVersion: kubean.io/v1alpha1
kind: ClusterOperation
metadata:
  name: edge-2-install
spec:
  cluster: edge-2
  image: ghcr.io/kubean-io/spray-job:v0.37.0
  preHook:
    - { actionType: playbook, action: ping.yml }
    - { actionType: playbook, action: disable-firewalld.yml }
  actionType: playbook
  action: cluster.yml
  postHook:
    - { actionType: playbook, action: cluster-info.yml }
