summary: TensorRT 7.1.3 with 4 DLA contexts, and trtexec says PASSED all the same
module: agx-xavier
release: 32.4.3
offers: [32.4.4]
deepstream: true
assumed: [that trtexec crashes when its first context fails]
