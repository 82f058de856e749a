# The recipe that `python -m benchmarks.race` times against the peer. Settings were chosen on validation.

based_on: coco-small
name: coco-small-quick

scst_ppo: []
policy_gradient: []
runs: [fc/xe, fc/rloo]

methods:
  xe:
    epochs: 9
    learning_rate: 3.0e-3
    decay: 0.87
    sampling_max: 0
    dropout: 0.3
    weight_decay: 0.3
    moving_average: 0.995
  rloo: {epochs: 8, learning_rate: 7.0e-4, sharpen: 2, dropout: 0.3, moving_average: 0.99}
