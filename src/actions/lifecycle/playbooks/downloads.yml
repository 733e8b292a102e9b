- name: Look for the files and images that Kubespray needs
  hosts: "{{ clusterops_step.hosts | default(clusterops_planes[:1]) }}"
  gather_facts: false
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: kubespray-defaults.yml

    - when:
        - ansible_architecture is defined
        - download_defaults is defined
        - not skip_downloads | default(false)
      block:
        # The variables may hold a mirror's login.
        - name: Ask for each file and image
          no_log: true
          ignore_errors: true
          delegate_to: "{{ download_delegate if download_run_once else inventory_hostname }}"
          become: "{{ not download_localhost }}"
          environment: "{{ proxy_env | default({}) }}"
          clusterops_downloads:
            what: check
            bin_dir: "{{ clusterops_bin }}"
            downloads: "{{ downloads }}"
            groups: "{{ group_names }}"
            mirrors: "{{ containerd_registries_mirrors | default([]) }}"
            logins: "{{ containerd_registry_auth | default([]) }}"
            image_repo: "{{ kubeadm_image_repo | default(kube_image_repo) }}"
            kube_version: "{{ kube_version }}"
            validate_certs: "{{ download_validate_certs }}"
            pulls_images: "{{ download_container | bool and container_manager == 'containerd' }}"
            has_proxy: "{{ 'k8s_cluster' in group_names and not kube_proxy_remove | default(false) }}"
          register: clusterops_sought

        - name: Require them all
          when: clusterops_sought is failed or clusterops_sought.missing
          ansible.builtin.fail:
            msg: >-
              {{ 'They could not be listed: ' ~ clusterops_sought.msg | regex_replace('(?s)^.*: ', '') | truncate(200)
                 if clusterops_sought is failed
                 else 'Missing for ' ~ kube_version ~ ': ' ~ clusterops_sought.missing | join(', ') }}
