summary: apt upgrade brings 32.7.4, where enqueue is slow
module: agx-xavier
release: 32.7.2
offers: [32.7.4]
