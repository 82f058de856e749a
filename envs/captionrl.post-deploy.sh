#!/usr/bin/env bash
# Jobs import the very captionrl that planned them, so an environment never holds an older copy.
set -euo pipefail
ln -s "$CAPTIONRL_PACKAGE" "$("$CONDA_PREFIX/bin/python" -c 'import site; print(site.getsitepackages()[0])')/captionrl"
