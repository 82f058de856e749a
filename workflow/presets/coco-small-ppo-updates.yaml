# How many PPO updates should a batch get? Each run sees the same images, and only validation is used.

based_on: coco-small-control
name: coco-small-ppo-updates
seeds: [0]

control: []
runs: [fc/matched_ppo4]

methods:
  matched_ppo4: {label: SCST-PPO, updates: [1, 2, 4, 8], learning_rate: 7.0e-5, choose: false}
