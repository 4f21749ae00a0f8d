jetson_l4t: "32.4.3"
jetson_kernel: 4.9.140-tegra
jetson_packages: {tensorrt: "7.1.3", cuda: "10.2"}
jetson_power_mode: MAXN
jetson_extra_gates:
  - {name: dla, type: dla_contexts, engine: /opt/models/resnet50-dla.engine, core: 0, min: 4}  # all that 7.1 makes
