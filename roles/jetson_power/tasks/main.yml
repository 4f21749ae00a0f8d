- name: Set the power mode and clocks
  jetson_power:
    mode: "{{ jetson_power_mode | default(none) }}"
    clocks: "{{ jetson_clocks | default(none) }}"
    fan_profile: "{{ jetson_fan_profile | default(none) }}"
    conf: "{{ jetson_power_conf | default(none) }}"
    relative_to: "{{ inventory_dir }}"
  when: >-
    jetson_power_mode | default(none) is not none
    or jetson_clocks | default(none) is not none
    or jetson_fan_profile | default(none) is not none
    or jetson_power_conf | default(none) is not none
