soc: tegra264
model: NVIDIA Jetson AGX Thor Developer Kit
compatible: ["nvidia,p4071-0000+p3834-0008", "nvidia,p3834-0008", "nvidia,tegra264"]
tnspec: 3834-400-0008-G.5-1-0-jetson-agx-thor-devkit-
memory_mib: 125772
dla_cores: 0
cpu: {param: CPU_AE, cores: 14, cluster: 1, lowest: 54000, step: 54000, highest: 2601000, floor: 972000,
      idle_states: [WFI, cc7]}
gpu:
  name: NVIDIA Thor
  sm: 110
  tpcs: 10
  slowness: 0.4
  floor: 314000000
  steps: [314000000, 630000000, 945000000, 1260000000, 1386000000, 1485000000, 1575000000]
emc_steps: [665600000, 2750000000, 3200000000, 4266000000]
accelerators: {PVA_VPS: 1215000000, PVA_AXI: 909000000}
conf: nvpmodel_p3834_0008.conf
default_mode: 1
modes:
  - {id: 0, name: MAXN, cores: 14, masks: {GPU: 64}}
  - {id: 1, name: 120W, cores: 14, gpu: 1386000000, masks: {GPU: 64}}
  - {id: 2, name: 90W, cores: 12, gpu: 1260000000, masks: {GPU: 15873}}
  - {id: 3, name: 70W, cores: 12, cpu: 1998000, gpu: 945000000, emc: 3200000000, masks: {GPU: 15873}}
assumed: [the caps of every mode but MAXN, the clock steps, that a saved mode sets the mask at boot, TNSPEC]
