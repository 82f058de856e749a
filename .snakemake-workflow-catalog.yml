usage:
  mandatory-flags:
    desc: >-
      The workflow imports the package captionrl, so first install the same release into Snakemake's environment, with
      `pip install .` in a clone.
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
