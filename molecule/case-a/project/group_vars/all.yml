jetson_l4t: "32.3.1"
jetson_engines:
  - {onnx: /opt/models/resnet50.onnx, remote_src: true, dest: /opt/app/resnet50.engine, dla_core: 0}
jetson_gates:
  - {name: dla, type: dla_contexts, engine: /opt/app/resnet50.engine, core: 0, min: 8}
