based_on: coco-small
name: coco-small-best
scst_ppo: []
policy_gradient: []
models:
  updown: {width: 256, quick_start: true}
methods:
  xe: {epochs: 9, learning_rate: 3.0e-3, decay: 0.87, sampling_max: 0, moving_average: 0.995, weight_decay: 0.3, dropout: 0.3}
  rloo: {epochs: 8, learning_rate: 7.0e-4, sharpen: 2, moving_average: 0.99, dropout: 0.3}
