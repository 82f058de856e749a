# Later models and methods on all of COCO, for a GPU. Its settings follow common practice and have not been tuned.

name: modern

scst_ppo: []
policy_gradient: []
runs: [updown/xe, updown/rloo, transformer/xe, transformer/scst, transformer/rloo, transformer/grpo]

encoders:
  # Trained to match and to write captions, which suits this task better than labels or images alone. 41 GB of features.
  siglip: {weights: vit_so400m_patch16_siglip_384.v2_webli, size: 384, grid: 12}

models:
  updown: &shared {encoder: siglip, quick_start: true, min_count: 5, max_length: 20, beam: 3}
  transformer: {<<: *shared, options: {layers: 6, region_layers: 3, heads: 8}}

methods:
  xe: {epochs: 15, batch: 64, sampling_max: 0, label_smoothing: 0.1, moving_average: 0.999}
  scst: &rl
    epochs: 15
    learning_rate: {default: 5.0e-5, transformer: 1.0e-5}
    dropout: {default: 0.5, transformer: 0.1}
    moving_average: 0.999
  rloo: *rl
  grpo: {<<: *rl, dropout: 0}
