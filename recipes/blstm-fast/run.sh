#!/usr/bin/env bash
# From corpora to the base trigram, blstm-fast and blstm-mel. A second run goes on where the first stopped.
#
#   recipes/blstm-fast/run.sh SPEECH BOOKS REPOSITORIES WORK [options for ctcasr train]
#
# SPEECH holds the corpora train, tune, eval, noisy and voices; BOOKS is the text of lm/README.md's books;
# REPOSITORIES holds clones of those that models/README.md and lm/README.md list. Flite must be installed.
set -euo pipefail
speech=$1 books=$2 repositories=$3 work=$4
shift 4
recipes=$(dirname "$0")/..

[[ -d $work/cv-dev ]] || python "$recipes/blstm-fast/prepare.py" "$repositories" "$speech/voices" "$work"
held_out=("$speech"/{tune,eval,noisy,voices} "$work/cv-dev")
mkdir -p "$work/held-out"
for corpus in "${held_out[@]}"; do
    cp "$corpus/text" "$work/held-out/$(basename "$corpus").txt"
done
[[ -f $work/trigram.arpa.xz ]] || python "$recipes/trigram.py" "$repositories" --books "$books" \
    --exclude "$work/held-out" --sentences "$work/modern.txt" -o "$work/trigram.arpa.xz"

python "$recipes/blstm-fast/synthesise.py" "$books" "$work/tts-books-1" --sentences 4000 --seed 1
python "$recipes/blstm-fast/synthesise.py" "$books" "$work/tts-books" --sentences 3500
python "$recipes/blstm-fast/synthesise.py" "$work/modern.txt" "$work/tts-modern" --sentences 3000

train() {
    ctcasr train "$speech"/{train,train} "$work"/{common-voice.jsonl,common-voice.jsonl,other.jsonl} "$@" \
        --dev "$speech/tune" --dev "$work/cv-dev" "${held_out[@]/#/--exclude=}" \
        --alphabet "abcdefghijklmnopqrstuvwxyz'" --views 1
}
train "$work"/{tts-books-1,untranscribed.jsonl} --teacher parakeet --preset blstm-fast --batch-seconds 240 \
    --learning-rate 0.003 --weight-decay 0.4 --entropy 0.05 --epochs 4 -o "$work/blstm-fast" "$@"
sed -i.tuned 's/"beam": [0-9]*/"beam": 512/' "$work/blstm-fast/config.json"  # cheap beside this front end
train "$work"/{tts-books,tts-modern} "$speech/train" --preset vgg --batch-seconds 120 --learning-rate 0.004 \
    --dropout 0.05 --epochs 3 -o "$work/blstm-mel" "$@"
