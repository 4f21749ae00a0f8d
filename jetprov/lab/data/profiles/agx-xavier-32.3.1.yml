summary: TensorRT 6 with 8 DLA contexts; the r32.4 suite offers 32.4.3
module: agx-xavier
release: 32.3.1
offers: [32.4.3]
assumed: [all of trtexec's log but its timing lines]
