# The same images through DINOv2. Settings were chosen on validation.

based_on: coco-small-quick
name: coco-small-modern

runs: [att2in2/xe, att2in2/rloo]

encoders:
  dino: {weights: vit_base_patch14_dinov2.lvd142m, size: 196, grid: 7}

models:
  att2in2: {encoder: dino}
