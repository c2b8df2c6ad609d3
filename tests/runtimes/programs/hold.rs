// Holds as many blocks of 32 MiB as its argument says.
fn main() {
    let block_count: usize = std::env::args().nth(1).unwrap().parse().unwrap();
    std::hint::black_box(vec![vec![1u8; 1 << 25]; block_count]);
}
