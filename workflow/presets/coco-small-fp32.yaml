# Does bf16 cost quality? This is the control's XE and SCST in fp32, at the learning rate that it chose.

based_on: coco-small-control
name: coco-small-fp32
precision: fp32

control: []
runs: [fc/xe, fc/matched_scst]

methods:
  matched_scst: {learning_rate: 2.0e-4, choose: false}
