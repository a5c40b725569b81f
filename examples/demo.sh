#!/bin/sh
# A tour of the command line. It works in a scratch folder, on copies of the examples.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cp "$(dirname "$0")"/*.csv "$scratch"
cd "$scratch"

show() {
    printf '\n$ %s\n' "$1"
    sh -c "$1"
}

echo "== The textbook, on a table of tallies: is a golfer with no fedora a spy?"
show "deciban train spies.csv --target Spy --weight Count --textbook --alpha 0 -q -o spies.deciban"
show "deciban show spies.deciban"
show "deciban explain spies.deciban Golfer=T Fedora=F"

printf '\n== A real table, with no settings\n'
show "deciban train penguins.csv --target species -o penguins.deciban"
show "deciban predict penguins.deciban penguins.csv | head -4"
show "deciban explain penguins.deciban island=Dream bill_length_mm=45 bill_depth_mm=18 flipper_length_mm=193 body_mass_g=3700 sex=female year=2008"

printf '\n== Text\n'
show "deciban train messages.csv --target label -o messages.deciban"
show "deciban predict messages.deciban 'Claim your free prize now' 'Are we still on for lunch?'"
show "deciban explain messages.deciban 'Claim your free prize now'"
