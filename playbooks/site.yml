# Each role acts on the jetson_* variables that are set, and leaves the rest of the board alone.
- name: Provision Jetsons
  hosts: all
  become: true
  tasks:
    - import_role: {name: jetson_bsp}
      tags: [bsp]

    - import_role: {name: jetson_power}
      tags: [power]

    - import_role: {name: jetson_docker}
      tags: [docker]

    # A library without its cache compiles at start-up, so the two are gated and undone together.
    - name: Deploy the libraries and their ComputeCache
      one_change: true
      block:
        - import_role: {name: jetson_library}
          tags: [libraries]
        - import_role: {name: jetson_compute_cache}
          tags: [cache]

    - import_role: {name: jetson_engine}
      tags: [engines]
