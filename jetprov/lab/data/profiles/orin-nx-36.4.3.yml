summary: a vendor carrier with its own kernel, on which a BSP upgrade fails half-way
module:
  like: orin-nx
  model: NVIDIA Jetson Orin NX Example Carrier
  tnspec: 3767-300-0000-K.2-1-0-example-orin-carrier-
release: 36.4.3
offers: [36.4.4, 36.4.7]
vendor_kernel:
  package: example-nvidia-l4t-kernel
  image: /boot/example/Image
  built: "20250522101500"
assumed: ["the vendor, which stands for several real ones, and the layout of its kernel package"]
