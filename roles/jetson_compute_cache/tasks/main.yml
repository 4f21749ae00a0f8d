- name: Deploy the ComputeCache
  jetson_compute_cache: "{{ jetson_compute_cache }}"
  args:
    relative_to: "{{ inventory_dir }}"
  when: jetson_compute_cache | default(none) is not none
