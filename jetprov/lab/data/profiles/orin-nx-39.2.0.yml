summary: DLA nodes that TensorRT cannot use
module: orin-nx
release: 39.2.0
assumed: [the error on loading a DLA engine]
