soc: tegra234
model: NVIDIA Jetson Orin Nano Engineering Reference Developer Kit Super
compatible: ["nvidia,p3768-0000+p3767-0005-super", "nvidia,p3767-0005", "nvidia,tegra234"]
tnspec: 3767-302-0005-J.1-1-0-jetson-orin-nano-devkit-super-
memory_mib: 7619
dla_cores: 0
cpu: {param: CPU_A78, cores: 6, cluster: 1, lowest: 115200, step: 76800, highest: 1728000, floor: 729600,
      idle_states: [WFI, c7]}
gpu:
  name: Orin
  sm: 87
  tpcs: 4
  slowness: 2.4
  steps: [306000000, 408000000, 510000000, 612000000, 714000000, 816000000, 918000000, 1020000000]
emc_steps: [204000000, 665600000, 2133000000, 3199000000]
conf: nvpmodel_p3767_0003_super.conf
default_mode: 1
modes:
  - {id: 0, name: 15W, cores: 6, cpu: 1497600, gpu: 612000000, emc: 2133000000, masks: {FBP: 2, TPC: 240}}
  - {id: 1, name: 25W, cores: 6, cpu: 1344000, gpu: 918000000, emc: 3199000000, masks: {FBP: 2, TPC: 240}}
  - {id: 2, name: MAXN_SUPER, cores: 6, masks: {FBP: 2, TPC: 240}}
  - {id: 3, name: 7W, cores: 4, cpu: 960000, gpu: 408000000, emc: 2133000000, masks: {FBP: 2, TPC: 252}}
assumed: [the caps of 15W and 7W, that 36.4.3 has the 7W mode, the clock steps between the observed ones]
