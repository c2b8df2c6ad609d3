# Holds ARGV[0] strings of 32 MiB.
BLOCKS = Array.new(ARGV[0].to_i) { 'x' * 2**25 }
