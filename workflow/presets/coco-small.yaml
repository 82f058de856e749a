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

methods:
  xe: {epochs: 10, batch: 32, learning_rate: 2.0e-3, decay: 0.8, decay_every: 1, sampling_every: 2}
