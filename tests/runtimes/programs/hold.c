// Holds argv[1] blocks of 32 MiB.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char** argv) {
  for (int count = argc > 1 ? atoi(argv[1]) : 0; count > 0; --count) {
    char* block = malloc(1 << 25);
    if (block == NULL) {
      perror("malloc");
      return 1;
    }
    memset(block, 1, 1 << 25);
  }
}
