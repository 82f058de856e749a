# Our best recipe on the peer's features, ResNet-50 at 224 px. Settings were chosen on validation.

based_on: coco-small-quick
name: coco-small-best

runs: [att2in2/xe, att2in2/rloo, updown/xe, updown/rloo, transformer/xe, transformer/rloo]
ensembles:
  rloo: {label: "LSTMs, RLOO", runs: [att2in2/rloo, updown/rloo]}

models:
  updown: &small {width: 256, quick_start: true}
  transformer: {<<: *small, options: {layers: 2, region_layers: 0, heads: 4}}

methods:
  xe:
    learning_rate: {default: 3.0e-3, transformer: 1.5e-3}
    dropout: {default: 0.3, transformer: 0.2}
    warmup: {transformer: 0.5}
  rloo:
    epochs: {default: 24, transformer: 8}
    learning_rate: {default: 7.0e-4, transformer: 2.0e-4}
    dropout: {default: 0.3, transformer: 0.1}
