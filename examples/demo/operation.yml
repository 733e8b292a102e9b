# clusterops apply -f examples/demo --wait
apiVersion: clusterops.io/v1
kind: ClusterOperation
metadata:
  name: hosts-file
spec:
  cluster: demo
  preHook:
    - actionType: shell
      action: list-hosts.sh
      actionSource: configmap
      actionSourceRef: { name: demo-hooks }
  actionType: shell
  action: render-hosts.sh
  actionSource: configmap
  actionSourceRef: { name: demo-hooks }
  postHook:
    - actionType: shell
      action: show-result.sh
      actionSource: configmap
      actionSourceRef: { name: demo-hooks }
  failureHook:
    - actionType: shell
      action: raise-alarm.sh
      actionSource: configmap
      actionSourceRef: { name: demo-hooks }
