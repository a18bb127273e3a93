include src/x86_64/guess.inc
