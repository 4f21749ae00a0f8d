summary: no DLA
module: nano
release:
  like: 32.7.4
  stamp: "20230608212426"
  enqueue_ms: 0.8
assumed: [that Nano shares AGX Xavier's GCID and date but not its slow enqueue]
