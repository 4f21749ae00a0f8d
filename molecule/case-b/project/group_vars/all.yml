jetson_l4t: "32.7.2"
jetson_gates:
  - {name: switch, type: profile_switch, engine: /opt/models/resnet50-gpu.engine, max_ms: 50, iterations: 5}
