jetson_l4t: "32.7.2"
jetson_kernel: 4.9.253-tegra
jetson_packages: {tensorrt: "8.2.1", cuda: "10.2"}
jetson_power_mode: 3  # by id: MODE_30W_ALL
jetson_extra_gates:
  - {name: dla, type: dla_contexts, engine: /opt/models/resnet50-dla.engine, core: 0, min: 8}
