summary: Docker on JetPack 4, where containers use the host's TensorRT
module: agx-xavier
release: 32.7.4
docker: {}
assumed: [the container toolkit's version, the name tensorrt.csv]
