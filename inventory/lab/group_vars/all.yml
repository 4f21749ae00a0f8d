# Variables for lab boards. Copy this folder's contents beside a lab's inventory.yml, then run make_payload.py.
jetson_clocks: true
jetson_libraries:
  - {name: detector, src: build/libdetector.so}
jetson_compute_cache: {src: build/ComputeCache, user: nvidia}
jetson_gates:
  - name: inference
    type: command
    cmd: /usr/src/tensorrt/bin/trtexec --loadEngine=/opt/models/resnet50-gpu.engine --duration=0
