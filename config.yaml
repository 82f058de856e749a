# The full reproduction of both documents on COCO. The presets in workflow/presets override parts of it.
# docs/configuration.md lists every key.

name: coco
title: COCO 2014, Karpathy split

store: store # Downloads, features and runs: about 130 GB.
coco: null # A folder with train2014 and val2014, unpacked or as zips, to use instead of downloading.
karpathy: null # dataset_coco.json or caption_datasets.zip, if you have it and it is not in that folder.

# What to run, as model/method. Each list is one document's table, and a target of the same name.
scst_ppo: [fc/xe, fc/scst, fc/ppo4, fc/ppo8, att2in2/xe, att2in2/scst, att2in2/ppo4, att2in2/ppo8]
policy_gradient:
  - show_tell/xe
  - show_tell/reinforce
  - show_tell/mixer_bcmr
  - show_tell/mixer_bcmr_a
  - show_tell/pg_bleu4
  - show_tell/pg_cider
  - show_tell/pg_bcmr
  - show_tell/pg_spice
  - show_tell/pg_spider
control: [] # The preset `control` fills it.
runs: [] # Your own, such as att2in2/pg_spider.
seeds: [0]

data:
  sizes: {train: 113287, val: 5000, test: 5000}

encoders:
  # The paper gives ResNet-101 (Caffe weights) the unresized image and pools to 14×14. 448 px gives 14×14 directly.
  resnet: {weights: resnet101.tv_in1k, size: 448}
  inception: {weights: inception_v3.tv_in1k, size: 299, spatial: false}

# The documents' models, then later ones.
models:
  fc: {label: FC, decoder: fc, encoder: resnet, width: 512, min_count: 6, max_length: 16, beam: 2}
  att2in2: {label: Att2in2, decoder: att2in2, encoder: resnet, width: 512, min_count: 6, max_length: 16, beam: 2}
  show_tell:
    {label: Show and Tell, decoder: show_tell, encoder: inception, width: 512, min_count: 4, max_length: 30, beam: 1}
  att2in: {label: Att2in, decoder: att2in, encoder: resnet}
  updown: {label: UpDown, decoder: updown, encoder: resnet}
  transformer: {label: Transformer, decoder: transformer, encoder: resnet}

rewards:
  cider: {CIDEr: 1}
  bleu4: {Bleu_4: 1}
  spice: {SPICE_approx: 1}
  spider: {SPICE_approx: 0.5, CIDEr: 0.5}
  # The slides print 5.0 for BLEU-1; the paper that they present has 0.5.
  bcmr: {Bleu_1: 0.5, Bleu_2: 0.5, Bleu_3: 1, Bleu_4: 1, CIDEr: 1, METEOR: 5, ROUGE_L: 2}

# Any value of a method may be a table by model, with a `default`. A list of values is a sweep.
methods:
  xe:
    label: XE
    objective: xe
    epochs: {default: 25, att2in2: 20}
    batch: {default: 128, att2in2: 64}
    learning_rate: {default: 5.0e-4, transformer: 2.0e-4}
    warmup: {default: 0, transformer: 1}
    dropout: {default: 0.5, transformer: 0.1}
    decay: 0.8
    decay_every: 3
    sampling_step: 0.05
    sampling_every: 5
    sampling_max: 0.25

  # Kuang and Lu. Each method has its authors' settings, so SCST and PPO differ in more than the objective.
  scst:
    label: SCST
    objective: scst
    <<: &rl
      epochs: {default: 20, fc: 35}
      batch: 64
      samples: 5
      learning_rate: 5.0e-5
    dropout: 0.5
    clip: 0.1
    average: tokens
  ppo4: &ppo
    <<: *rl
    label: SCST-PPO-4
    objective: ppo
    against: scst
    updates: 4
    epsilon: 0.2
    dropout: 0
    clip: null
    average: captions
  ppo8: {<<: *ppo, label: SCST-PPO-8, updates: 8}

  # The matched control: these differ only in the objective, and each picks its learning rate from one grid.
  matched_scst: &matched
    <<: *rl
    label: Matched SCST
    objective: scst
    learning_rate: [2.5e-5, 5.0e-5, 1.0e-4]
    choose: true
    dropout: 0
    clip: null
    average: captions
  matched_ppo4: &matched_ppo {<<: *matched, label: Matched PPO-4, objective: ppo, updates: 4, against: matched_scst}
  unclipped_ppo4: {<<: *matched_ppo, label: Unclipped PPO-4, epsilon: null}

  # Later methods.
  rloo: {<<: *rl, label: RLOO, objective: rloo, dropout: {default: 0.5, transformer: 0.1}}
  grpo: {<<: *rl, label: GRPO, objective: grpo, dropout: 0, clip: null}

  # Liu et al. The slides give no schedules, so these take the RL settings above.
  reinforce: {<<: *rl, label: REINFORCE, objective: reinforce, baseline: linear}
  mixer_bcmr_a: &mixer
    <<: *rl
    label: MIXER-BCMR-A
    objective: mixer
    reward: bcmr
    prefix_step: 2 # From the length limit down to 0, which takes 15 cuts.
    prefix_every: 5
    epochs: 80
  mixer_bcmr: {<<: *mixer, label: MIXER-BCMR, optimizer: sgd, learning_rate: 0.05}
  pg_cider: &rollouts {<<: *rl, label: PG-CIDEr, objective: rollouts, continuations: 3}
  pg_bleu4: {<<: *rollouts, label: PG-BLEU-4, reward: bleu4}
  pg_bcmr: {<<: *rollouts, label: PG-BCMR, reward: bcmr}
  pg_spice: {<<: *rollouts, label: PG-SPICE_approx, reward: spice}
  pg_spider: {<<: *rollouts, label: PG-SPIDEr, reward: spider}

# The slides argue from variance, so it is measured: at the XE checkpoint, on CIDEr, without dropout.
variance:
  estimators:
    none: {label: "REINFORCE, no baseline", objective: reinforce, baseline: none}
    constant: {label: "REINFORCE, constant baseline", objective: reinforce, baseline: constant, constant: 0.5}
    learned: {label: "REINFORCE, learned baseline", objective: reinforce, baseline: mlp}
    scst: {label: SCST, objective: scst}
    rollouts: {label: "Rollouts, K = 3", objective: rollouts}
    summed: {label: "Rollouts, K = 3, sum over 3 words", objective: rollouts, top_words: 3}

official_scores: true # Test scores come from pycocoevalcap, which needs Java.
device: auto
precision: auto

downloads:
  images_url: http://images.cocodataset.org
  archives:
    karpathy:
      url: https://cs.stanford.edu/people/karpathy/deepimagesent/caption_datasets.zip
      size: 36745453
      sha256: 4cfd70132527b80933105e5829dc9034eaab9573482e2e680abbab6130244817
    train2014:
      url: http://images.cocodataset.org/zips/train2014.zip
      size: 13510573713
      sha256: ede4087e640bddba550e090eae701092534b554b42b05ac33f0300b984b31775
    val2014:
      url: http://images.cocodataset.org/zips/val2014.zip
      size: 6645013297
      sha256: fe9be816052049c34717e077d9e34aa60814a55679f804cd043e3cbee3b9fde0
    test2014:
      url: http://images.cocodataset.org/zips/test2014.zip
      size: 6660437059
      sha256: ead40c62230cb2cf70ff4c8b4c70abdc260a7556e77b3282621d06d8e2e35bdf
