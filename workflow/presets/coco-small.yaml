name: coco-small
title: A sample of COCO 2014, too small to reproduce the published numbers

data:
  subset: workflow/presets/coco-small.csv
  sizes: {train: 5132, val: 625, test: 1000}

encoders:
  resnet: {weights: resnet50.a1_in1k, size: 224}
