jetson_libraries:
  - {name: tcnn, src: "build/{{ built_for | default('sm_87') }}/libtcnn.so"}
