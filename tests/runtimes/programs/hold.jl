# Holds ARGS[1] arrays of 32 MiB.
blocks = [ones(2^22) for _ in 1:parse(Int, ARGS[1])]
