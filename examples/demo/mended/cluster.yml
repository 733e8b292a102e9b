# The same cluster, with an address of its own for node3.
apiVersion: clusterops.io/v1
kind: Cluster
metadata:
  name: demo
spec:
  inventory: |
    all:
      hosts:
        node1:
          ansible_host: 192.0.2.11
        node2:
          ansible_host: 192.0.2.12
        node3:
          ansible_host: 192.0.2.13
