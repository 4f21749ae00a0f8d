- name: Pin the BSP, kernel and components
  jetson_bsp:
    l4t: "{{ jetson_l4t | default(none) }}"
    kernel: "{{ jetson_kernel | default(none) }}"
    packages: "{{ jetson_packages | default({}, true) }}"
    pin: "{{ true if jetson_bsp_pin | default(none) is none else jetson_bsp_pin }}"
    upgrade: "{{ jetson_bsp_upgrade | default(false, true) }}"
    downgrade: "{{ jetson_bsp_downgrade | default(false, true) }}"
    vendor: "{{ jetson_bsp_vendor | default(false, true) }}"
    debs: "{{ jetson_bsp_debs | default(none) }}"
    lock_timeout: "{{ jetson_apt_lock_timeout | default(60) }}"
    relative_to: "{{ inventory_dir }}"
  when: >-
    jetson_l4t | default(none) is not none
    or jetson_kernel | default(none) is not none
    or jetson_packages | default({}, true) != {}
