- name: Pin the BSP, kernel and components
  jetson_bsp:
    l4t: "{{ jetson_l4t | default(none) }}"
    kernel: "{{ jetson_kernel | default(none) }}"
    packages: "{{ jetson_packages | default({}, true) }}"
  when: >-
    jetson_l4t | default(none) is not none
    or jetson_kernel | default(none) is not none
    or jetson_packages | default({}, true) != {}
