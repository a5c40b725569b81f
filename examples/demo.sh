#!/bin/sh
# A tour of the command line. It works in a scratch folder, on copies of the examples.
set -eu
scratch=$(mktemp -d)
cp -R "$(dirname "$0")"/. "$scratch"
cd "$scratch"

say() {
    printf '\n\n== %s\n' "$1"
}

show() {
    printf '\n$ %s\n' "$1"
    sh -c "$1"
}

say "Train on a file as it is, with no settings."
show "deciban train penguins.csv --target species -o penguins.deciban"

say "Ask about part of a row. The reasons add up, in decibans: 3 doubles the odds."
show "deciban explain penguins.deciban island=Dream flipper_length_mm=197"

say "Answer the question that it asked."
show "deciban explain penguins.deciban island=Dream flipper_length_mm=197 bill_length_mm=50.3"

say "New data comes with a title, semicolons and decimal commas, and the bills are in centimetres."
{
    printf 'Field season 2010\n\n'
    LC_ALL=C awk -F, -v OFS=';' 'NR > 1 && $3 + 0 { $3 /= 10 } { $1 = $1; gsub(/\./, ","); print }' penguins.csv
} > new.csv
show "head -5 new.csv"
show "deciban drift penguins.deciban new.csv"

say "Text stands beside amounts and dates. Teach the model a new class from one row."
show "deciban train transactions.csv --target category -o bank.deciban --quiet"
show "deciban learn bank.deciban --label Sailing 'description=MARINA MOORING FEE' amount=-60 date=2025-12-20"
show "deciban explain bank.deciban 'description=WEST MARINA MOORING' amount=-55 --top 3"

say "Filter spam."
show "deciban mail learn --model mail.deciban --spam mail/spam.mbox --ham mail/ham.mbox"
show "deciban mail classify --model mail.deciban mail/offer.eml mail/meeting.eml"

say "Write a page on which anyone can try values."
show "deciban report penguins.deciban -o penguins.html"
printf '\nOpen %s/penguins.html in a browser.\n' "$scratch"
