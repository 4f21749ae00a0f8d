- name: Deploy TensorRT engines
  jetson_engine: "{{ item }}"
  args:
    relative_to: "{{ inventory_dir }}"
  with_items: "{{ jetson_engines | default([], true) }}"
