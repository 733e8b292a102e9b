# node3 has node2's address, so the operation fails. mended/cluster.yml corrects it.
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
          ansible_host: 192.0.2.12
