# Real COCO at laptop size. Settings were chosen on validation. Each model's RL runs get about the same time, so
# the methods that cost more for each image see fewer.

name: coco-small
title: A sample of COCO 2014, too small to reproduce the published numbers

data:
  subset: workflow/presets/coco-small.csv
  sizes: {train: 5132, val: 625, test: 1000}

encoders:
  resnet: {weights: resnet50.a1_in1k, size: 224}

models:
  att2in2: &small {width: 256, quick_start: true}
  fc: {<<: *small, normalize: true}
  show_tell: {<<: *small, normalize: true, max_length: 20}

# RL first lowers the validation score. A high rate that then decays gets through that soonest.
methods:
  xe: {epochs: 10, batch: 32, learning_rate: 2.0e-3, decay: 0.8, decay_every: 1, sampling_every: 2}
  scst: {epochs: 24, learning_rate: 1.0e-3, decay: 0.7, decay_every: 4}
  ppo4: {epochs: 9, learning_rate: 2.0e-4, decay: 0.7, decay_every: 3}
  ppo8: {epochs: 5, learning_rate: {default: 1.0e-4, fc: 3.0e-4}, decay: 0.7, decay_every: {default: 2, fc: 1}}

  reinforce: &slides
    epochs: 24
    dropout: 0
    learning_rate: 7.0e-4
    decay: 0.7
    decay_every: 5
    baseline_warmup: 60
    baseline_learning_rate: 3.0e-3
  mixer_bcmr_a: &mixer {<<: *slides, prefix_every: 0.5}
  mixer_bcmr: {<<: *mixer, learning_rate: 0.2}
  pg_cider: &rollouts {<<: *slides, samples: 1}
  # Most captions' BLEU-4 is 0. At the others' rate, the policy settles on a few stock phrases.
  pg_bleu4: {<<: *rollouts, epochs: 20, samples: 2, learning_rate: 2.0e-4, decay_every: 7}
  pg_bcmr: *rollouts
  pg_spice: *rollouts
  pg_spider: *rollouts

variance:
  repeats: 64
  estimators:
    constant: {constant: 0.3} # About the mean reward of a sample.
    learned: &warm {baseline_warmup: 100, baseline_learning_rate: 3.0e-3}
    rollouts: *warm
    summed: *warm
