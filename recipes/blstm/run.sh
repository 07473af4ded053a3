#!/usr/bin/env bash
# From corpora to the default model, WORK/speech, and its trigram. A second run goes on where the first stopped.
#
#   recipes/blstm/run.sh SPEECH BOOKS BASE_TRIGRAM REPOSITORIES WORK
#
# SPEECH holds the corpora train and tune, and the test sets, whose sentences are kept out. BOOKS and
# BASE_TRIGRAM are the novels and the first step's model of lm/README.md. REPOSITORIES holds clones of those
# that models/README.md and lm/README.md's second step list. Flite and the package wordfreq must be installed.
set -euo pipefail
speech=$1 books=$2 base=$3 repositories=$4 work=$5
here=$(dirname "$0")
shards=38
export OMP_NUM_THREADS=1

mkdir -p "$work/held-out"
for corpus in tune eval noisy voices talk meeting; do
    cp "$speech/$corpus/text" "$work/held-out/$corpus.txt"
done
[[ -f $work/texts/articles.txt ]] ||
    python "$here/../written_texts.py" "$repositories" "$work/texts" --exclude "$work/held-out"
python "$here/shards.py" "$speech" "$repositories" "$work" --shards $shards
[[ -f $work/trigram.arpa.xz ]] || python "$here/../trigram_mix.py" "$base" "$work/texts" --books "$books" \
    --exclude "$work/held-out" -o "$work/trigram.arpa.xz"
[[ -f $work/pieces.safetensors ]] || python "$here/languages.py" "$work/pieces.safetensors"

python "$here/train.py" "$work" text --steps 500
python "$here/train.py" "$work" speech --steps 1100 --shards $shards
python "$here/tune.py" "$work" "$work/speech"
