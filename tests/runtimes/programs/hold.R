# Holds as many vectors of 32 MiB as its argument says.
blocks <- lapply(seq_len(as.integer(commandArgs(TRUE))), function(index) numeric(2^22))
