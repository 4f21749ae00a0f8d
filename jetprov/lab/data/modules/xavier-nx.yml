soc: tegra194
model: NVIDIA Jetson Xavier NX Developer Kit
compatible: ["nvidia,p3449-0000+p3668-0001", "nvidia,p3509-0000+p3668-0001", "nvidia,tegra194"]
tnspec: 3668-301-0001-G.0-1-2-jetson-xavier-nx-devkit-emmc-
memory_mib: 6857
dla_cores: 2
cpu: {param: CPU_DENVER, cores: 6, cluster: 2, lowest: 115200, step: 76800, highest: 1907200, floor: 1190400,
      idle_states: [C1, c6]}
gpu:
  name: Xavier
  sm: 72
  tpcs: 3
  slowness: 3.2
  steps: [114750000, 204000000, 306000000, 408000000, 510000000, 599250000, 701250000, 752250000, 803250000,
          854250000, 905250000, 956250000, 1007250000, 1058250000, 1109250000]
  # Healthy boards read 2 back after 1 is written.
  mask_reads_as: {1: 2}
emc_steps: [204000000, 665600000, 1600000000, 1866000000]
accelerators: {DLA_CORE: 1100800000, DLA_FALCON: 640000000, PVA_VPS: 819200000, PVA_CORE: 601600000,
               CVNAS: 576000000}
conf: nvpmodel_t194_p3668.conf
default_mode: 5
modes:
  - &w15 {id: 0, name: MODE_15W_2CORE, cores: 2, cpu: 1907200, gpu: 1109250000, emc: 1600000000,
          masks: {TPC: 1},
          accelerators: {DLA_CORE: 1100800000, DLA_FALCON: 640000000, PVA_VPS: 819200000,
                         PVA_CORE: 601600000, CVNAS: 576000000}}
  - {<<: *w15, id: 1, name: MODE_15W_4CORE, cores: 4, cpu: 1420800}
  - {<<: *w15, id: 2, name: MODE_15W_6CORE, cores: 6, cpu: 1420800}
  - &w10 {<<: *w15, id: 3, name: MODE_10W_2CORE, cores: 2, cpu: 1497600, gpu: 803250000,
          accelerators: {DLA_CORE: 896000000, DLA_FALCON: 524800000, PVA_VPS: 396800000,
                         PVA_CORE: 281600000, CVNAS: 460800000}}
  - {<<: *w10, id: 4, name: MODE_10W_4CORE, cores: 4, cpu: 1190400}
  - {<<: *w10, id: 5, name: MODE_10W_DESKTOP, cores: 4, cpu: 1907200, gpu: 510000000}
  - {<<: *w15, id: 6, name: MODE_20W_2CORE, emc: 1866000000}
  - {<<: *w15, id: 7, name: MODE_20W_4CORE, cores: 4, cpu: 1420800, emc: 1866000000}
  - {<<: *w15, id: 8, name: MODE_20W_6CORE, cores: 6, cpu: 1420800, emc: 1866000000}
assumed: [the caps of every mode but MODE_15W_6CORE, the clock steps, the rows of jetson_clocks --show, TNSPEC]
