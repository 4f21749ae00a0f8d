- name: Set up Docker
  jetson_docker: "{{ jetson_docker | default({}) }}"
  when: jetson_docker | default(none) is not none
