#!/usr/bin/env bash
# From Kaldi data directories to a scored hybrid model. A second run goes on where the first stopped.
#
#   recipes/kaldi/run.sh TRAIN DEV TEST WORK [options for ctcasr train]
#
# Options such as `--init blstm`, `--preset blstm-mel --pitch` or `--objective transducer` choose the model.
# The character LM learns from TRAIN's transcripts, or from the text that LM_TEXT names.
set -euo pipefail
if (($# < 4)); then
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
fi
train=$1 dev=$2 test=$3 work=$4
shift 4

ctcasr lm train "${LM_TEXT:-$train}" --exclude "$test" -o "$work/lm"
ctcasr train "$train" --dev "$dev" --objective hybrid -o "$work/model" "$@"
ctcasr transcribe "$test" --model "$work/model" --lm "$work/lm" -o "$work/hypotheses.txt"
ctcasr score "$test" "$work/hypotheses.txt" --html "$work/errors.html"
