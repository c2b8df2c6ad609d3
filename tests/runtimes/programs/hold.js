// Holds argv[2] blocks of 32 MiB in the JavaScript heap.
globalThis.blocks = Array.from({ length: process.argv[2] * 32 }, () => new Array(2 ** 17).fill(0.5));
