# A mixed fleet. Copy this file, change the hosts and versions, and run: jetprov plan fleet.yml -K
# Relative paths start at this file's folder.
all:
  vars:
    ansible_user: nvidia
    jetson_clocks: true
    jetson_gates:
      - {name: app, type: command, cmd: /opt/app/selftest}
  children:
    cameras:  # AGX Orin
      hosts:
        cam-[01:20]:
      vars:
        jetson_l4t: "35.4.1"
        jetson_kernel: 5.10.120-tegra
        jetson_packages: {tensorrt: "8.5.2", cuda: "11.4"}
        jetson_power_mode: MAXN
        jetson_libraries:
          - {name: detector, src: build/libdetector.so}
        jetson_compute_cache: {src: build/ComputeCache, user: nvidia}
        jetson_extra_gates:
          - name: dla
            type: dla_contexts
            engine: /opt/models/resnet50-dla.engine
            min: 8
            pause_services: [detector]
    robots:  # Xavier NX, which has no MAXN, behind a jump host
      hosts:
        robot-a:
        robot-b:
          jetson_power_mode: MODE_10W_4CORE
      vars:
        ansible_ssh_common_args: -J gateway.example.com
        jetson_l4t: "35.4.1"
        jetson_power_mode: MODE_20W_6CORE
