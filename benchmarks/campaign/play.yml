# The roles of site.yml, then an application's files and the handlers that they notify.
- hosts: all
  become: true
  tasks:
    - import_role: {name: jetson_bsp}
    - import_role: {name: jetson_power}
    - name: Deploy the libraries and their ComputeCache
      one_change: true
      block:
        - import_role: {name: jetson_library}
        - import_role: {name: jetson_compute_cache}
    - name: Copy the model
      copy: {src: "{{ inventory_dir }}/build/model.bin", dest: /opt/camera/model.bin, mode: "0644"}
      notify: Restart the camera
    - name: Copy the settings
      copy: {content: "{{ item }} {{ release }}\n", dest: "/opt/camera/{{ item }}.conf", mode: "0640", group: video}
      loop: [lens, network, tracker]
      notify: Compile the settings
  handlers:
    # A reboot does a restart's work, so only this one shows a handler lost to a power cut.
    - name: Compile the settings
      shell: cat /opt/camera/*.conf > /var/lib/camera-settings
    - name: Restart the camera
      systemd: {name: camera, state: restarted}
