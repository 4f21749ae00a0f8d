jetson_libraries:
  - {name: tracker, src: build/libtracker.so, allow_jit: true}
jetson_compute_cache: {src: caches/, user: nvidia}
jetson_gates:
  - {name: jit, type: no_jit, libraries: /opt/jetprov/tracker/current, become_user: nvidia}
