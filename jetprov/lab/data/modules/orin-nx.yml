soc: tegra234
model: NVIDIA Jetson Orin NX Engineering Reference Developer Kit
compatible: ["nvidia,p3768-0000+p3767-0000", "nvidia,p3767-0000", "nvidia,tegra234"]
tnspec: 3767-300-0000-K.2-1-0-jetson-orin-nano-devkit-
memory_mib: 15655
dla_cores: 2
cpu: {param: CPU_A78, cores: 8, cluster: 4, lowest: 115200, step: 76800, highest: 1984000, floor: 729600,
      idle_states: [WFI, c7]}
gpu:
  name: Orin
  sm: 87
  tpcs: 4
  slowness: 2.4
  steps: [306000000, 408000000, 510000000, 612000000, 714000000, 816000000, 918000000]
emc_steps: [204000000, 665600000, 2133000000, 3199000000]
accelerators: {DLA_CORE: 614400000, DLA_FALCON: 294400000, PVA_VPS: 704000000, PVA_AXI: 486400000}
conf: nvpmodel_p3767_0000.conf
default_mode: 2
modes:
  - {id: 0, name: MAXN, cores: 8, masks: {FBP: 2, TPC: 240}}
  - {id: 1, name: 10W, cores: 4, cpu: 1190400, gpu: 612000000, emc: 2133000000, masks: {FBP: 2, TPC: 252}}
  - {id: 2, name: 15W, cores: 4, cpu: 1420800, gpu: 612000000, masks: {FBP: 2, TPC: 252}}
  - {id: 3, name: 25W, cores: 8, cpu: 1497600, gpu: 408000000, masks: {FBP: 2, TPC: 240}}
assumed: ["the default mode, and every cap and clock step", that the masks are those of the 8GB module, TNSPEC]
