summary: Docker on JetPack 5, with images of TensorRT 8.5 and 8.6
module: agx-orin
release: 35.4.1
docker:
  other_tensorrt: {version: 8.6.2.3, cuda: "11.4", dla_loadables: 16}
assumed: [that an image of TensorRT 8.6 runs on this release]
