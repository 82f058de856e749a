# The slides' own split: nearly all of COCO trains, and the scores to compare come from the COCO test server.
# Karpathy's test images train here, so the local test split is the 1,069 val2014 images that the slides leave over.

name: slides
title: COCO 2014, a seeded split of the slides' sizes

data:
  split: slides
  sizes: {train: 120553, val: 1665, test: 1069}

scst_ppo: []
