soc: tegra194
model: Jetson-AGX
compatible: ["nvidia,galen", "nvidia,jetson-xavier", "nvidia,p2822-0000+p2888-0001", "nvidia,tegra194"]
tnspec: 2888-400-0001-H.0-1-2-jetson-agx-xavier-devkit-mmcblk0p1
memory_mib: 15817
dla_cores: 2
cpu: {param: CPU_DENVER, cores: 8, cluster: 2, lowest: 115200, step: 76800, highest: 2265600, floor: 1190400,
      idle_states: [C1, c6]}
gpu:
  name: Xavier
  sm: 72
  tpcs: 4
  slowness: 2.0
  profile_switch_ms: {4.9.337: 87}
  steps: [114750000, 216750000, 318750000, 420750000, 522750000, 624750000, 675750000, 828750000, 905250000,
          1032750000, 1198500000, 1236750000, 1338750000, 1377000000]
emc_steps: [204000000, 665600000, 1065600000, 1331200000, 1600000000, 2133000000]
accelerators: {DLA_CORE: 1395200000, DLA_FALCON: 844800000, PVA_VPS: 1088000000, PVA_CORE: 844800000,
               CVNAS: 1356800000}
conf: nvpmodel_t194.conf
default_mode: 2
modes:
  - {id: 0, name: MAXN, cores: 8, masks: {TPC: 0}}
  - {id: 1, name: MODE_10W, cores: 2, cpu: 1200000, gpu: 520000000, emc: 1066000000, masks: {TPC: 5},
     accelerators: {DLA_CORE: 550000000, DLA_FALCON: 330000000}}
  - {id: 2, name: MODE_15W, cores: 4, cpu: 1200000, gpu: 670000000, emc: 1333000000, masks: {TPC: 0},
     accelerators: {DLA_CORE: 750000000, DLA_FALCON: 450000000}}
  - &w30 {id: 3, name: MODE_30W_ALL, cores: 8, cpu: 1200000, gpu: 900000000, emc: 1600000000, masks: {TPC: 0},
          accelerators: {DLA_CORE: 1050000000, DLA_FALCON: 630000000}}
  - {<<: *w30, id: 4, name: MODE_30W_6CORE, cores: 6, cpu: 1450000}
  - {<<: *w30, id: 5, name: MODE_30W_4CORE, cores: 4, cpu: 1780000}
  - {<<: *w30, id: 6, name: MODE_30W_2CORE, cores: 2, cpu: 2100000}
  - {id: 7, name: MODE_15W_DESKTOP, cores: 4, cpu: 2188000, gpu: 670000000, emc: 1333000000, masks: {TPC: 0},
     accelerators: {DLA_CORE: 115200000, DLA_FALCON: 115200000}}
assumed:
  - the clock steps, and that the board starts in MODE_15W; NVIDIA's default is MODE_15W_DESKTOP
  - that the running kernel is what makes a profile switch slow
  - TNSPEC
