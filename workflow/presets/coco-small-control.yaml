# The matched control at laptop size. A small XE model's samples score far below its greedy captions, which ruins the
# self-critical baseline, so all three methods start from it with the logits doubled.

based_on: coco-small-quick
name: coco-small-control
seeds: [0, 1, 2]

control: [fc/matched_scst, fc/matched_ppo4, fc/unclipped_ppo4]
runs: [fc/xe]

methods:
  matched_scst: &matched {epochs: 10, learning_rate: [7.0e-5, 2.0e-4, 6.0e-4], sharpen: 2, validations: 2}
  matched_ppo4: &ppo {<<: *matched, epochs: 6}
  unclipped_ppo4: *ppo
