# L4T releases. `stamp` ends the package versions, and `gcid` and `date` go in the release file.
# `tensorrt.dla_loadables` is how many loadables one DLA core holds under that TensorRT.
- l4t: 32.3.1
  stamp: "20191209230245"
  gcid: 18186506
  date: Tue Dec 10 07:03:07 UTC 2019
  jetpack: 4.3-b134
  ubuntu: "18.04"
  python: "3.6"
  kernel: 4.9.140
  cuda: 10.0.326
  cudnn: 7.6.3.28
  tensorrt: {version: 6.0.1.10, cuda: "10.0", dla_loadables: 8}
  deepstream: 4.0.2
  lock_maxes_fan: true
  assumed:
    - stamp and build numbers
    - that 8 DLA contexts are the most and not only the least
    - that this is the last release where a plain jetson_clocks sets the fan to full speed

- &r32_4
  l4t: 32.4.3
  stamp: "20200625213407"
  gcid: 21589087
  date: Fri Jun 26 04:34:27 UTC 2020
  jetpack: 4.4-b186
  ubuntu: "18.04"
  python: "3.6"
  kernel: 4.9.140
  cuda: 10.2.89
  cudnn: 8.0.0.180
  tensorrt: {version: 7.1.3.0, cuda: "10.2", dla_loadables: 4, dla_slowness: 1.16, dla_context_ms: 1000}
  deepstream: 5.0.0
  assumed: [stamp, GCID and date, build numbers, that the limit of 4 DLA contexts counts loadables]

- <<: *r32_4
  l4t: 32.4.4
  stamp: "20201016123640"
  gcid: 23942405
  date: Fri Oct 16 19:37:08 UTC 2020
  jetpack: 4.4.1-b50

- &r32_7
  l4t: 32.7.2
  stamp: "20220420143418"
  gcid: 30192233
  date: Wed Apr 20 21:34:48 UTC 2022
  jetpack: 4.6.2-b5
  ubuntu: "18.04"
  python: "3.6"
  kernel: 4.9.253
  cuda: 10.2.300
  cudnn: 8.2.1.32
  tensorrt: {version: 8.2.1.8, cuda: "10.2", dla_loadables: 16}
  deepstream: 6.0.1
  enqueue_ms: 9
  assumed: [stamp, GCID and date, build numbers, 16 DLA loadables a core]

- <<: *r32_7
  l4t: 32.7.4
  stamp: "20230608211515"
  gcid: 33514132
  date: Fri Jun  9 04:18:38 UTC 2023
  jetpack: 4.6.4-b39
  kernel: 4.9.337
  tensorrt: {version: 8.2.1.9, cuda: "10.2", dla_loadables: 16}
  enqueue_ms: 21
  assumed: [build numbers, 16 DLA loadables a core, that the running kernel is what makes enqueue slow]

- &r34
  l4t: 34.1.1
  stamp: "20220516211757"
  gcid: 30414990
  date: Tue May 17 04:20:55 UTC 2022
  jetpack: 5.0.1-b118
  ubuntu: "20.04"
  python: "3.8"
  kernel: 5.10.65
  cuda: 11.4.243
  cudnn: 8.3.2.49
  tensorrt: {version: 8.4.0.11, cuda: "11.4", dla_loadables: 16}
  deepstream: 6.1.0
  assumed: [stamp, build numbers, the TensorRT version, 16 DLA loadables a core]

- <<: *r34
  l4t: 35.1.0
  stamp: "20220825113828"
  kernel_stamp: "20220810203728"
  gcid: 31250864
  date: Thu Aug 11 03:40:29 UTC 2022
  jetpack: 5.0.2-b231
  kernel: 5.10.104
  cudnn: 8.4.1.50
  deepstream: 6.1.1
  nsys: 2022.3.3
  nsys_misses_dla: true
  assumed: [16 DLA loadables a core]

- &r35
  l4t: 35.4.1
  stamp: "20230801124926"
  gcid: 33958178
  date: Tue Aug  1 19:57:35 UTC 2023
  jetpack: 5.1.2-b104
  ubuntu: "20.04"
  python: "3.8"
  kernel: 5.10.120
  cuda: 11.4.298
  cudnn: 8.6.0.166
  tensorrt: {version: 8.5.2.2, cuda: "11.4", dla_loadables: 16}
  deepstream: 6.3.0
  nsys: 2023.2.4
  assumed: [stamp]

- <<: *r35
  l4t: 35.5.0
  stamp: "20240219203809"
  gcid: 35550185
  date: Tue Feb 20 04:46:31 UTC 2024
  jetpack: 5.1.3-b29
  kernel: 5.10.192
  assumed: [stamp, GCID and date, build numbers]

- &r36
  l4t: 36.4.3
  stamp: "20250107174145"
  gcid: 38968081
  date: Wed Jan  8 01:49:37 UTC 2025
  jetpack: 6.2+b77
  ubuntu: "22.04"
  python: "3.10"
  kernel: 5.15.148
  cuda: 12.6.68
  cudnn: 9.3.0.75
  tensorrt: {version: 10.3.0.30, cuda: "12.5", dla_loadables: 16}
  deepstream: 7.1.0
  nsys: 2024.5.4
  assumed: [JetPack's build number, that this nsys has the later names for its traces]

- <<: *r36
  l4t: 36.4.4
  stamp: "20250616085344"
  gcid: 41062509
  date: Mon Jun 16 16:07:13 UTC 2025
  jetpack: 6.2.1+b38
  assumed: [stamp, GCID and date]

- <<: *r36
  l4t: 36.4.7
  stamp: "20250918154033"
  gcid: 42132812
  date: Thu Sep 18 22:54:44 UTC 2025
  jetpack: 6.2.1+b38
  assumed: []

- l4t: 38.4.0
  stamp: "20251230160601"
  gcid: 43443517
  date: Wed Dec 31 00:15:19 UTC 2025
  jetpack: 7.1-b112
  ubuntu: "24.04"
  python: "3.12"
  kernel: 6.8.12
  cuda: 13.0.48
  cudnn: 9.12.0.46
  tensorrt: {version: 10.13.3.9, cuda: "13.0", dla_loadables: 0}
  assumed: [stamp, GCID and date, build numbers]

- l4t: 39.2.0
  stamp: "20260601141651"
  gcid: 45755727
  date: Mon Jun  1 09:28:48 PM UTC 2026
  jetpack: 7.2-b184
  ubuntu: "24.04"
  python: "3.12"
  kernel: 6.8.12
  kernel_abi: "-1021"
  cuda: 13.2.75
  cudnn: 9.20.0.46
  tensorrt: {version: 10.16.2.10, cuda: "13.2", dla_loadables: 0}
