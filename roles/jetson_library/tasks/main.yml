- name: Deploy libraries
  jetson_library: "{{ item }}"
  args:
    relative_to: "{{ inventory_dir }}"
  with_items: "{{ jetson_libraries | default([], true) }}"
