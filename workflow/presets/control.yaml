# The matched control at full size: does SCST-PPO beat SCST when nothing else differs?

name: control
seeds: [0, 1, 2]

scst_ppo: []
policy_gradient: []
control: [fc/matched_scst, fc/matched_ppo4, fc/unclipped_ppo4]
runs: [fc/xe]
