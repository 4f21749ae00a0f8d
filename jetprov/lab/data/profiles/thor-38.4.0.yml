summary: JetPack 7 formats, no DLA
module: agx-thor
release: 38.4.0
