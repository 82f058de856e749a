based_on: coco-small-best
name: coco-small-modern
scst_ppo: []
policy_gradient: []
runs: [att2in2/rloo]
encoders:
  dino: {weights: vit_base_patch14_dinov2.lvd142m, size: 196, grid: 7}
models:
  att2in2: {encoder: dino}
