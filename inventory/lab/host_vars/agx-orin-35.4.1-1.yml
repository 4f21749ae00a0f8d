jetson_l4t: "35.4.1"
jetson_kernel: 5.10.120-tegra
jetson_packages: {tensorrt: "8.5.2", cuda: "11.4"}
jetson_power_mode: MAXN  # a change that needs a reboot
jetson_extra_gates:
  - {name: dla, type: dla_contexts, engine: /opt/models/resnet50-dla.engine, core: 0, min: 8}
