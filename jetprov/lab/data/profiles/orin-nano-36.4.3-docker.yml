summary: Docker on JetPack 6, with images of TensorRT 10.3 and 10.7
module: orin-nano-super
release: 36.4.3
docker:
  other_tensorrt: {version: 10.7.0.23, cuda: "12.6", dla_loadables: 16}
assumed: [that an image of TensorRT 10.7 runs on this release]
