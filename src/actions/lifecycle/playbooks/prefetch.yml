# Kubespray still checks every file and image, and downloads any that this misses. So no error here counts.
- name: Download the files and images that an upgrade will need
  hosts: "{{ clusterops_step.hosts | default('all') }}"
  gather_facts: false
  ignore_errors: true
  ignore_unreachable: true
  vars_files: [step-vars.yml]
  tasks:
    - ansible.builtin.import_tasks: kubespray-defaults.yml

    # With a cache, the hosts do not download for themselves.
    - when:
        - clusterops_prefetch | default(true) | bool
        - ansible_architecture is defined
        - download_defaults is defined
        - not (skip_downloads | default(false) or download_run_once or download_force_cache)
      # The variables may hold a mirror's login.
      no_log: true
      block:
        - name: List what the host lacks
          clusterops_downloads:
            what: lacking
            bin_dir: "{{ clusterops_bin }}"
            downloads: "{{ downloads }}"
            groups: "{{ group_names }}"
            image_repo: "{{ kubeadm_image_repo | default(kube_image_repo) }}"
            kube_version: "{{ kube_version }}"
            pulls_images: "{{ download_container | bool and 'k8s_cluster' in group_names }}"
            has_proxy: "{{ 'k8s_cluster' in group_names and not kube_proxy_remove | default(false) }}"
            folders: ["{{ local_release_dir }}", "{{ containerd_storage_dir | default('/var/lib') }}"]
          register: clusterops_lacking

        - name: Make the files' folders
          ansible.builtin.file: { path: "{{ item }}", state: directory, mode: "0755" }
          loop: "{{ clusterops_lacking.files | default([]) | map(attribute='dest') | map('dirname') | unique | list }}"

        - name: Download the files
          environment: "{{ proxy_env | default({}) }}"
          ansible.builtin.get_url:
            url: "{{ item.url }}"
            dest: "{{ item.dest }}"
            checksum: "{{ item.checksum }}"
            validate_certs: "{{ download_validate_certs }}"
            url_username: "{{ item.username | default(omit) }}"
            url_password: "{{ item.password | default(omit) }}"
            force_basic_auth: "{{ item.force_basic_auth | default(omit) }}"
            timeout: "{{ item.timeout | default(omit) }}"
          loop: "{{ clusterops_lacking.files | default([]) }}"

        - name: Pull the images
          environment: "{{ proxy_env | default({}) }}"
          ansible.builtin.command: "{{ image_pull_command }} {{ item | quote }}"
          loop: "{{ clusterops_lacking.images | default([]) }}"
