# Laid over config.yaml whenever `captions` is set. It suits some hundreds to some tens of thousands of images.

data: {source: own, sizes: null}

scst_ppo: []
policy_gradient: []
runs: [att2in2/xe, att2in2/scst]
official_scores: false

encoders:
  resnet: {weights: resnet50.a1_in1k, size: 224}

models:
  att2in2: &small {width: 256, quick_start: true, min_count: auto, max_length: auto}
  fc: &pooled {<<: *small, normalize: true}
  show_tell: *pooled
  att2in: *small
  updown: *small
  transformer: {<<: *small, options: {layers: 2, region_layers: 0, heads: 4}}

methods:
  xe: {epochs: 16, batch: 16, learning_rate: {default: 2.0e-3, transformer: 1.0e-3}, decay_every: 2}
  scst: {epochs: 24, learning_rate: {default: 1.0e-3, transformer: 2.0e-4}, decay: 0.7, decay_every: 4, sharpen: 2}
  rloo: {epochs: 8, learning_rate: {default: 7.0e-4, transformer: 2.0e-4}, sharpen: 2, moving_average: 0.99}
