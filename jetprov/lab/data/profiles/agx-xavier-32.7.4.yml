summary: slow enqueue; the repository still has 32.7.2
module: agx-xavier
release: 32.7.4
offers: [32.7.2]
