summary: starts in MODE_30W, and MAXN needs a reboot
module: agx-orin
release: 35.4.1
offers: [35.5.0]
deepstream: true
