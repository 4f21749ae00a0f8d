- name: Set the power mode and clocks
  jetson_power:
    mode: "{{ jetson_power_mode | default(none) }}"
    clocks: "{{ jetson_clocks | default(none) }}"
  when: jetson_power_mode | default(none) is not none or jetson_clocks | default(none) is not none
