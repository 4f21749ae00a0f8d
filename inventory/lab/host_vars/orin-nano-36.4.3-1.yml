jetson_l4t: "36.4.3"
jetson_kernel: 5.15.148-tegra
jetson_packages: {tensorrt: "10.3.0", cuda: "12.6"}
jetson_power_mode: MAXN_SUPER  # mode 0 is 15W here; it has no DLA
