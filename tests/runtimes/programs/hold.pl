# Holds $ARGV[0] strings of 32 MiB.
my @blocks;
$blocks[$_] .= 'x' x 2**25 for 1 .. $ARGV[0];
