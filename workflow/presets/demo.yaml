# Every rule from the split on, in a few minutes, on generated pictures of coloured shapes.

name: demo
title: Demo on generated scenes, not COCO

data:
  source: scenes
  sizes: {train: 600, val: 100, test: 200}

policy_gradient: [show_tell/xe, show_tell/mixer_bcmr_a, show_tell/pg_bcmr]
official_scores: false

encoders:
  resnet: {weights: resnet18.a1_in1k, size: 128}

models:
  fc: &small {width: 96, normalize: true, quick_start: true, max_length: 12}
  att2in2: *small
  show_tell: {<<: *small, encoder: resnet}

methods:
  xe: {epochs: 16, batch: 20, learning_rate: 2.0e-3, decay_every: 4, dropout: 0.1, sampling_max: 0}
  scst: &rl {epochs: 4, batch: 20, learning_rate: 1.0e-3, dropout: 0.1}
  ppo4: &ppo {epochs: 2, batch: 20, learning_rate: 3.0e-4}
  ppo8: *ppo
  mixer_bcmr_a: {<<: *rl, baseline_warmup: 60, baseline_learning_rate: 0.01, prefix_step: 4, prefix_every: 0.5}
  pg_bcmr: {<<: *rl, samples: 2, baseline_warmup: 30, baseline_learning_rate: 0.01}

variance:
  images: 20
  repeats: 16
  estimators:
    constant: {constant: 3}
    learned: &warm {baseline_warmup: 40, baseline_learning_rate: 0.01}
    rollouts: *warm
    summed: *warm
