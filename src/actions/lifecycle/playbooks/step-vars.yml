# The variables that these playbooks share. What a lookup returns is never read as a template.
clusterops_step: "{{ lookup('file', lookup('env', 'CLUSTEROPS_OPTIONS')) | from_json }}"
clusterops_bin: "{{ bin_dir | default('') }}"
clusterops_planes: "{{ groups['kube_control_plane'] | default([]) or groups['kube-master'] | default([]) }}"
clusterops_etcd: "{{ groups['etcd'] | default([]) or clusterops_planes }}"
