jetson_engines:
  - {onnx: /opt/models/groupnorm.onnx, remote_src: true, dest: /opt/app/groupnorm.engine, dla_core: 0}
jetson_gates:
  - {name: on-dla, type: dla_active, engine: /opt/app/groupnorm.engine}
