summary: nsys misses DLA work; TensorRT 8.4, and two package stamps in one release
module: agx-orin
release: 35.1.0
offers: [35.4.1]
deepstream: true
