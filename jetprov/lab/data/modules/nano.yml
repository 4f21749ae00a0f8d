soc: tegra210
model: NVIDIA Jetson Nano Developer Kit
compatible: ["nvidia,p3449-0000-b00+p3448-0000-b00", "nvidia,jetson-nano", "nvidia,tegra210"]
tnspec: 3448-400-0000-F.0-1-0-jetson-nano-qspi-sd-mmcblk0p1
memory_mib: 3956
dla_cores: 0
cpu: {param: CPU_A57, cores: 4, cluster: 4, lowest: 102400, step: 102400, highest: 1479000, floor: 0,
      idle_states: [WFI, c7]}
gpu:
  name: NVIDIA Tegra X1
  sm: 53
  tpcs: 1
  slowness: 18
  steps: [76800000, 153600000, 230400000, 307200000, 384000000, 460800000, 537600000, 614400000, 691200000,
          768000000, 844800000, 921600000]
emc_steps: [204000000, 1600000000]
conf: nvpmodel_t210_jetson-nano.conf
default_mode: 0
modes:
  - {id: 0, name: MAXN, cores: 4}
  - {id: 1, name: 5W, cores: 2, cpu: 918000, cpu_floor: 918000, gpu: 640000000, emc: 1600000000}
assumed: [the clock steps between the observed ones, that the conf is why 5W has its CPU floor at the cap]
