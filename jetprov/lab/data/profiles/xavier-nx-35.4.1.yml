summary: no MAXN
module: xavier-nx
release: 35.4.1
offers: [35.5.0]
