summary: no DLA, and mode 0 is not the fastest
module: orin-nano-super
release: 36.4.3
offers: [36.4.4, 36.4.7]
