soc: tegra234
model: Jetson AGX Orin
compatible: ["nvidia,p3737-0000+p3701-0000", "nvidia,tegra234", "nvidia,tegra23x"]
tnspec: 3701-500-0000-J.0-1-1-jetson-agx-orin-devkit-
memory_mib: 30588
dla_cores: 2
cpu: {param: CPU_A78, cores: 12, cluster: 4, lowest: 115200, step: 76800, highest: 2201600, floor: 729600,
      idle_states: [WFI, c7]}
gpu:
  name: Orin
  sm: 87
  tpcs: 8
  steps: [306000000, 408000000, 510000000, 612000000, 714000000, 816000000, 918000000, 1020000000,
          1122000000, 1224000000, 1300500000]
emc_steps: [204000000, 665600000, 2133000000, 3199000000]
accelerators: {DLA_CORE: 1600000000, DLA_FALCON: 844800000, PVA_VPS: 1152000000, PVA_AXI: 832000000}
conf: nvpmodel_p3701_0000.conf
default_mode: 2
modes:
  - {id: 0, name: MAXN, cores: 12, masks: {TPC: 0}}
  - {id: 1, name: MODE_15W, cores: 4, cpu: 1113600, gpu: 408000000, emc: 2133000000, masks: {TPC: 248},
     accelerators: {DLA_CORE: 614400000, DLA_FALCON: 294400000, PVA_VPS: 294400000, PVA_AXI: 217600000}}
  - {id: 2, name: MODE_30W, cores: 8, cpu: 1728000, gpu: 612000000, masks: {TPC: 240},
     accelerators: {DLA_CORE: 1369600000, DLA_FALCON: 729600000, PVA_VPS: 512000000, PVA_AXI: 358400000}}
  - {id: 3, name: MODE_50W, cores: 12, cpu: 1497600, gpu: 816000000, masks: {TPC: 0},
     accelerators: {DLA_CORE: 1369600000, DLA_FALCON: 729600000, PVA_VPS: 704000000, PVA_AXI: 486400000}}
assumed: [the clock steps between the observed ones, TNSPEC]
