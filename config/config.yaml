# For a project deployed with Snakedeploy, or `--configfile config/config.yaml`. See README.md in this folder.

based_on: coco-small # Remove this line for both papers on all of COCO.
name: my-run
seeds: [0]
